// The picture of a query's granules, in the order of storage.

import { make } from "../dom.js";
import { counted, formatCount } from "../format.js";
import { color } from "../theme.js";
import { FATES, bands, gather } from "./cells.js";

/** In pixels, from one cell to the next. Below the least, a cell takes more granules rather than shrink. */
const MIN_PITCH = 11;
const MAX_PITCH = 28;
const MAX_HEIGHT = 280;

export class GranuleMap {
  #canvas = make("canvas", { role: "img", ariaLabel: "The fate of each granule" });
  #caption = make("figcaption", { className: "dim" });
  #width = 0;

  element = make("figure", { className: "map" }, this.#canvas, this.#caption);

  /** @param {string[]} parts */
  constructor(parts) {
    this.parts = parts;
    new ResizeObserver(() => this.element.clientWidth !== this.#width && this.draw()).observe(this.element);
  }

  draw() {
    const width = (this.#width = this.element.clientWidth);
    const pen = this.#canvas.getContext("2d");
    if (width < MAX_PITCH || !pen) return;
    const total = this.parts.reduce((sum, part) => sum + part.length, 0);
    /** @param {number} pitch */
    const capacity = (pitch) => Math.floor(width / pitch) * Math.floor(MAX_HEIGHT / pitch);
    let pitch = MAX_PITCH;
    while (pitch > MIN_PITCH && capacity(pitch) < total) pitch -= 1;
    const perCell = Math.ceil(total / capacity(pitch));
    const cells = gather(this.parts, perCell);
    const across = Math.floor(width / pitch);
    const height = Math.ceil(cells.length / across) * pitch;

    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    this.#canvas.style.height = `${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    const colors = FATES.map((fate) => color(fate.name));
    const side = pitch - (pitch > 16 ? 2 : 1);
    cells.forEach(({ counts }, at) => {
      let top = Math.floor(at / across) * pitch;
      bands(counts, side).forEach((band, fate) => {
        pen.fillStyle = colors[fate] ?? "";
        pen.fillRect((at % across) * pitch, top, side, band);
        top += band;
      });
    });

    const scale =
      perCell === 1
        ? "Each square is a granule."
        : `Each square is ${formatCount(perCell)} granules, with a band for each fate among them.`;
    const overview = `${counted(total, "granule")} in ${counted(this.parts.length, "part")}, oldest part first. ${scale}`;
    this.#caption.textContent = overview;
    this.#canvas.onpointerleave = () => (this.#caption.textContent = overview);
    this.#canvas.onpointermove = ({ offsetX, offsetY }) => {
      const cell =
        offsetX < across * pitch && cells[Math.floor(offsetY / pitch) * across + Math.floor(offsetX / pitch)];
      this.#caption.textContent = cell ? describe(cell) : overview;
    };
  }
}

/** @param {import("./cells.js").MapCell} cell */
function describe({ first, part, counts }) {
  const size = counts.reduce((sum, count) => sum + count, 0);
  const fates = FATES.flatMap(({ label }, at) =>
    counts[at] ? `${size > 1 ? `${formatCount(counts[at])} ` : ""}${label.toLowerCase()}` : [],
  );
  const granules =
    size > 1
      ? `Granules ${formatCount(first + 1)} to ${formatCount(first + size)}, from`
      : `Granule ${formatCount(first + 1)}, in`;
  return `${granules} part ${part + 1}: ${fates.join(", ")}`;
}
