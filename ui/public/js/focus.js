// Keeps the keyboard's place. When the focused control is redrawn, hidden or disabled, a browser drops the focus to
// the body. This moves it to the control's twin instead, or else to the nearest box that was around it.

/** @type {{ control: Element, name: string, boxes: HTMLElement[] } | undefined} */
let place;
/** The box that holds the focus until the control's twin appears. @type {Element | undefined} */
let standIn;

/** What a control and its twin have in common. A count in it may change, so text in inner elements is left out. @param {Element} control */
function nameOf(control) {
  const texts = [...(control.closest("label") ?? control).childNodes].filter((node) => node instanceof Text);
  const row = control.closest("[data-seq]")?.getAttribute("data-seq");
  return JSON.stringify([control.id, control.role, row, control.ariaLabel ?? texts.map(({ data }) => data)]);
}

/** `checkVisibility` would make the browser work out styles after every change to the page. @param {Element} element */
function isUsable(element) {
  const isHidden = element.closest("[hidden], dialog:not([open]), [popover]:not(:popover-open)");
  return element.isConnected && !isHidden && !element.matches(":disabled");
}

/** @param {Element} element */
function boxesAround(element) {
  const boxes = [];
  for (let box = element.parentElement; box && box !== document.body; box = box.parentElement) boxes.push(box);
  return boxes;
}

/** Focuses any element, so that Tab goes on from there. Gives whether it took the focus. @param {HTMLElement} element */
function focusOn(element) {
  if (element.tabIndex < 0 && !element.hasAttribute("tabindex")) {
    element.tabIndex = -1;
    // Left on, it would take the focus at every click within it.
    element.addEventListener("blur", () => element.removeAttribute("tabindex"), { once: true });
  }
  element.focus({ preventScroll: true });
  return document.activeElement === element;
}

/** Focuses the results of the tab on show, or else the tab. */
export function focusResults() {
  const candidates = [...document.querySelectorAll("main .view"), ...document.querySelectorAll("main")];
  candidates.some((element) => element instanceof HTMLElement && isUsable(element) && focusOn(element));
}

/** @param {MutationRecord[]} changes */
function isLost(changes) {
  const [holder, focused] = [standIn ?? place?.control, document.activeElement];
  if (!holder) return false;
  if (focused && focused !== document.body) return focused === standIn || !isUsable(focused);
  // The body also has the focus for a moment while Tab or a click moves it on.
  const wasRemoved = changes.some(({ removedNodes }) => [...removedNodes].some((node) => node.contains(holder)));
  return wasRemoved || !isUsable(holder) || !holder.checkVisibility();
}

/** @param {MutationRecord[]} changes */
function restore(changes = []) {
  if (!place || !isLost(changes)) return;
  const lost = place;
  const boxes = lost.boxes.filter(isUsable);
  const twin = [...(boxes[0]?.querySelectorAll(lost.control.tagName) ?? [])].find(
    (other) => isUsable(other) && nameOf(other) === lost.name,
  );
  // Some buttons show only while the focus is within their box.
  if (twin instanceof HTMLElement && (focusOn(twin) || (boxesAround(twin).some(focusOn) && focusOn(twin)))) return;
  if (!boxes.some(focusOn)) focusResults();
  [place, standIn] = [lost, document.activeElement ?? undefined];
}

export function keepFocus() {
  addEventListener("focusin", ({ target: control }) => {
    standIn = undefined;
    if (control instanceof Element) place = { control, name: nameOf(control), boxes: boxesAround(control) };
  });
  // A click on nothing is the user's own way to let go.
  addEventListener("pointerdown", ({ target }) => {
    if (!(target instanceof Node && place?.control.contains(target))) place = undefined;
  });
  addEventListener("focusout", () => setTimeout(() => restore()));
  const changes = { subtree: true, childList: true, attributeFilter: ["hidden", "disabled", "open"] };
  new MutationObserver(restore).observe(document.body, changes);
}
