// Dark or light: the system's choice, until the user makes one.

import { byId, make } from "./dom.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;
/** Resolving one makes the browser work out every style at once. @type {Map<string, string>} */
const colors = new Map();

/** A colour of `theme.css`, in a form that a canvas takes. @param {string} name */
export function color(name) {
  const known = colors.get(name);
  if (known) return known;
  const probe = root.appendChild(make("i", { hidden: true }));
  probe.style.color = `var(--${name})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  colors.set(name, resolved);
  return resolved;
}

/** @param {() => void} redraw Paints canvases again, since no style reaches them. */
export function startTheme(redraw) {
  const choose = () => (root.dataset["theme"] = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light"));
  const update = () => {
    choose();
    colors.clear();
    redraw();
  };
  system.onchange = update;
  byId("theme").onclick = () => {
    localStorage.setItem("theme", root.dataset["theme"] === "dark" ? "light" : "dark");
    update();
  };
  choose();
}
