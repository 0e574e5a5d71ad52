// Fits any number of granules into a given number of cells.

/** In the order in which they are stacked within a cell, from the top. */
export const FATES = /** @type {const} */ ([
  { letter: "d", name: "disqualified", label: "Disqualified", meaning: "An index proved that no row matches." },
  {
    letter: "p",
    name: "pruned",
    label: "Pruned by the threshold",
    meaning: "Its best row could not beat those found.",
  },
  { letter: "q", name: "qualified", label: "Qualified", meaning: "Every row matches, and none had to be read." },
  { letter: "a", name: "ambivalent", label: "Ambivalent", meaning: "Some rows may match, but it was not needed." },
  { letter: "r", name: "read", label: "Read", meaning: "Some of its data was decoded." },
]);

/**
 * @typedef {object} MapCell
 * @property {number} first The number of its first granule.
 * @property {number} part That granule's part.
 * @property {number[]} counts For each of `FATES`.
 */

/**
 * @param {string[]} parts For each, a letter for each granule.
 * @param {number} perCell
 */
export function gather(parts, perCell) {
  /** @type {MapCell[]} */
  const cells = [];
  const letters = FATES.map((fate) => fate.letter).join("");
  let [number, counts] = [0, [0]];
  parts.forEach((granules, part) => {
    for (const letter of granules) {
      if (number % perCell === 0) cells.push({ first: number, part, counts: (counts = FATES.map(() => 0)) });
      const fate = letters.indexOf(letter);
      counts[fate] = (counts[fate] ?? 0) + 1;
      number += 1;
    }
  });
  return cells;
}

/**
 * The pixels of a cell's height that each fate takes. One granule among thousands still gets its line.
 * @param {number[]} counts @param {number} height
 */
export function bands(counts, height) {
  const total = counts.reduce((sum, count) => sum + count, 0);
  const least = Math.floor(height / FATES.length);
  const spare = height - least * counts.filter(Boolean).length;
  const heights = counts.map((count) => count && least + Math.floor((spare * count) / total));
  const commonest = counts.indexOf(Math.max(...counts));
  const left = height - heights.reduce((sum, band) => sum + band, 0);
  return heights.map((band, fate) => (fate === commonest ? band + left : band));
}
