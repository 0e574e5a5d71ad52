// How each line of a chart is told from the others. A level has the colour that it has everywhere else.

import { levelOf } from "../logs/levels.js";

/** As many as `theme.css` has. */
const COLOURS = 8;
/** For lines that share a colour: a canvas's dashes, and the border that is like them in the legend. */
const PATTERNS = [
  { dash: [], border: "solid" },
  { dash: [8, 4], border: "dashed" },
  { dash: [2, 3], border: "dotted" },
  { dash: [12, 3, 2, 3], border: "double" },
];
const LEVEL_NAME = /level|severity|lvl/i;

export const MAX_LINES = 3 * COLOURS;

/**
 * @param {import("./lines.js").Line[]} lines @param {string[]} namedBy @param {Answer} answer
 * @returns {{ colour: string, dash: number[], border: string }[]}
 */
export function strokesOf(lines, namedBy, answer) {
  const levels = namedBy.map((heading, at) => levelsIn(heading, lines, at, answer)).find(Boolean);
  const colours = levels ?? lines.map((_, at) => `line-${at % COLOURS}`);
  return colours.map((colour, at) => {
    const earlier = colours.slice(0, at).filter((other) => other === colour).length;
    return { colour, dash: [], border: "solid", ...PATTERNS[earlier % PATTERNS.length] };
  });
}

/**
 * The level of each line, if the names at this position are levels.
 * @param {string} heading @param {import("./lines.js").Line[]} lines @param {number} at @param {Answer} answer
 */
function levelsIn(heading, lines, at, answer) {
  const isDeclared = LEVEL_NAME.test(heading);
  const levels = lines.map(({ names }) => {
    const name = names[at] ?? "";
    // Under another heading, `200` is a status and `d` a host, though each also spells a level.
    if (!isDeclared && !/^[a-z]{3}/i.test(name)) return "other";
    const level = levelOf(answer, name);
    // As in `countIf(…) AS errors`.
    return level === "other" ? levelOf(answer, name.replace(/s$/i, "")) : level;
  });
  const known = levels.filter((level) => level !== "other").length;
  return known > (isDeclared ? 0 : lines.length / 2) ? levels : undefined;
}
