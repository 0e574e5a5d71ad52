// Making and finding elements. Text only ever becomes text nodes.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, ...children);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * @template {HTMLElement} [Kind=HTMLElement]
 * @param {string} id
 * @param {new () => Kind} [kind]
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof (kind ?? HTMLElement))) throw new Error(`The page has no #${id}`);
  return /** @type {Kind} */ (element);
}

/** @param {string} label @param {() => void} onclick */
export function button(label, onclick, className = "") {
  return make("button", { type: "button", className, onclick }, label);
}

/** @param {string} icon @param {string} label @param {() => void} onclick */
export function iconButton(icon, label, onclick) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.classList.add("icon");
  svg.appendChild(document.createElementNS(namespace, "use")).setAttribute("href", `#icon-${icon}`);
  return make("button", { type: "button", className: "tiny", ariaLabel: label, title: label, onclick }, svg);
}

const SLOW_MILLISECONDS = 150;
/** @type {WeakMap<HTMLElement, number>} */
const slowTimers = new WeakMap();

/**
 * Work shows only once it is slow. A delay in CSS would not do: the browser paints an element anew as soon as an
 * animation is pending, which takes longer than most searches.
 * @param {HTMLElement} element @param {boolean} isBusy
 */
export function setBusy(element, isBusy) {
  element.ariaBusy = String(isBusy);
  clearTimeout(slowTimers.get(element));
  if (!isBusy) return element.classList.remove("slow");
  slowTimers.set(
    element,
    setTimeout(() => element.classList.add("slow"), SLOW_MILLISECONDS),
  );
}

/** @param {HTMLFormElement} form @param {() => void} act */
export function onSubmit(form, act) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

/**
 * Gives the function that marks the current tab.
 * @param {string} id
 * @param {(value: string) => void} choose
 * @returns {(current: string) => void}
 */
export function tabs(id, choose) {
  const buttons = [...byId(id).querySelectorAll("button")];
  for (const tab of buttons) tab.onclick = () => choose(tab.value);
  return (current) => buttons.forEach((tab) => (tab.ariaCurrent = String(tab.value === current)));
}

/**
 * Calls `reach` once, when `marker` is about to scroll into its view.
 * @param {Element} marker
 * @param {() => void} reach
 */
export function whenNear(marker, reach) {
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      reach();
    },
    { root: marker.closest(".view"), rootMargin: "600px" },
  );
  observer.observe(marker);
}
