// Fits any number of granules into a given number of cells.

/**
 * @typedef {object} MapCell
 * @property {number} first The number of its first granule.
 * @property {number} part That granule's part.
 * @property {number} size
 * @property {Record<string, number>} counts How many of its granules have each letter.
 */

/**
 * @param {string[]} parts For each, a letter for each granule.
 * @param {number} perCell
 */
export function gather(parts, perCell) {
  /** @type {MapCell[]} */
  const cells = [];
  let number = 0;
  parts.forEach((granules, part) => {
    for (const letter of granules) {
      let cell = cells.at(-1);
      if (!cell || cell.size === perCell) cells.push((cell = { first: number, part, size: 0, counts: {} }));
      cell.counts[letter] = (cell.counts[letter] ?? 0) + 1;
      cell.size += 1;
      number += 1;
    }
  });
  return cells;
}

/** How many of a cell's granules have any of these letters. @param {MapCell} cell @param {string} letters */
export function countOf({ counts }, letters) {
  return [...letters].reduce((sum, letter) => sum + (counts[letter] ?? 0), 0);
}

/**
 * The pixels of a cell's height that each count takes. One granule among thousands still gets its line.
 * @param {number[]} counts @param {number} height
 */
export function bands(counts, height) {
  const total = counts.reduce((sum, count) => sum + count, 0);
  const least = Math.floor(height / counts.length);
  const spare = height - least * counts.filter(Boolean).length;
  const heights = counts.map((count) => count && least + Math.floor((spare * count) / total));
  const commonest = counts.indexOf(Math.max(...counts));
  const left = height - heights.reduce((sum, band) => sum + band, 0);
  return heights.map((band, at) => (at === commonest ? band + left : band));
}
