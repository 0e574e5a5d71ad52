// The picture of a query's granules, in the order of storage.

import { make } from "../dom.js";
import { counted, formatCount } from "../format.js";
import { color } from "../theme.js";
import { bands, countOf, gather } from "./cells.js";
import { ON_ANOTHER_NODE, PRUNED, READ, VERDICTS } from "./letters.js";

/** In pixels, from one cell to the next. Below the least, a cell takes more granules rather than shrink. */
const MIN_PITCH = 11;
const MAX_PITCH = 28;
const MAX_HEIGHT = 280;

export class GranuleMap {
  #canvas = make("canvas", { role: "img", ariaLabel: "The verdict on each granule, and whether it was read" });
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
    const side = pitch - (pitch > 16 ? 2 : 1);
    cells.forEach((cell, at) => paint(pen, cell, (at % across) * pitch, Math.floor(at / across) * pitch, side));

    const scale =
      perCell === 1
        ? "Each square is a granule."
        : `Each square is ${formatCount(perCell)} granules, with a band for each verdict among them, and a dot if any was read.`;
    const shared = cells.some((cell) => countOf(cell, ON_ANOTHER_NODE))
      ? " Other nodes took the blank ones, which are counted below but not drawn."
      : "";
    const overview = `${counted(total, "granule")} in ${counted(this.parts.length, "part")}, oldest part first. ${scale}${shared}`;
    this.#caption.textContent = overview;
    this.#canvas.onmouseleave = () => (this.#caption.textContent = overview);
    // A tap makes this event too.
    this.#canvas.onmousemove = ({ offsetX, offsetY }) => {
      const cell =
        offsetX < across * pitch && cells[Math.floor(offsetY / pitch) * across + Math.floor(offsetX / pitch)];
      this.#caption.textContent = cell ? describe(cell) : overview;
    };
  }
}

/**
 * The verdicts are the square's colours. A dot on it says that a granule was read, or else a dash that one was pruned.
 * @param {CanvasRenderingContext2D} pen @param {import("./cells.js").MapCell} cell
 * @param {number} left @param {number} top @param {number} side
 */
function paint(pen, cell, left, top, side) {
  const layers = [...VERDICTS, { name: "panel", letters: ON_ANOTHER_NODE }];
  const counts = layers.map(({ letters }) => countOf(cell, letters));
  let bottom = top;
  bands(counts, side).forEach((band, at) => {
    pen.fillStyle = color(layers[at]?.name ?? "");
    pen.fillRect(left, bottom, side, band);
    bottom += band;
  });
  const mark = [READ, PRUNED].find(({ letters }) => countOf(cell, letters));
  if (!mark) return;
  const [across, down] = [Math.floor(side / 4), Math.floor(side * (mark === READ ? 0.25 : 0.43))];
  pen.fillStyle = color(mark.name);
  pen.fillRect(left + across, top + down, side - 2 * across, side - 2 * down);
}

/** @param {import("./cells.js").MapCell} cell */
function describe(cell) {
  const { first, part, size } = cell;
  /** @param {{ label: string, letters: string }[]} terms */
  const listed = (terms) =>
    terms.flatMap(({ label, letters }) => {
      const count = countOf(cell, letters);
      return count ? `${size > 1 ? `${formatCount(count)} ` : ""}${label.toLowerCase()}` : [];
    });
  const verdicts = listed([...VERDICTS, { label: "On another node", letters: ON_ANOTHER_NODE }]);
  const isUnread = countOf(cell, READ.letters + ON_ANOTHER_NODE) === 0;
  const work = [...(isUnread ? ["not read"] : []), ...listed([READ, PRUNED])];
  const granules =
    size > 1
      ? `Granules ${formatCount(first + 1)} to ${formatCount(first + size)}, from`
      : `Granule ${formatCount(first + 1)}, in`;
  return `${granules} part ${part + 1}: ${verdicts.join(", ")}${work.length > 0 ? `; ${work.join(", ")}` : ""}`;
}
