// What a click does to the text of a search. It reads just enough of the language to find the terms that a click could make.

/**
 * A term that picks some values of one field, or all others. Empty text stands for no value.
 * @typedef {{ field: string, values: string[], isExcluded: boolean, isWhole: boolean, isLoose: boolean }} Choice
 */

/** An escape, a phrase, a regular expression, a range or a set, or else one character. */
const TOKENS =
  /\\.|(?<=^|[\s(:[+=-])(["'])(?:\\.|(?!\1)[^\\])*\1|(?<=^|[\s(:+-])\/(?:\\.|[^\\/])*\/(?=$|[\s()])|(?<=: ?(?:IN ?)?)[[{](?:"(?:\\.|[^"\\])*"|[^\]}"])*[\]}]|./gs;
const FIELD_AND_REST = /^((?:\\.|[^\s():"\\])+):\s*(.+)$/s;
const ONE_VALUE = /^(?:(=?)"((?:\\.|[^"\\])*)"|((?![<>[{/'])[^\s()*"]+))$/s;

/** The terms and the operators that are outside brackets. A NOT stays with its term. @param {string} query */
function outermost(query) {
  const pieces = [""];
  let depth = 0;
  for (const [token] of query.matchAll(TOKENS)) {
    depth += Number(token === "(") - Number(token === ")");
    const last = pieces.at(-1) ?? "";
    const isGap = depth === 0 && token.trim() === "" && !/(^(NOT\s*)+|:([<>]=?|IN)?\s*)$/.test(last);
    if (isGap) pieces.push("");
    else pieces[pieces.length - 1] = last + token;
  }
  return pieces.map((piece) => piece.trim()).filter(Boolean);
}

/** @param {string} text */
export function unescape(text) {
  return text.replace(/\\(.)/gs, "$1");
}

/** @param {string} term @param {string} level The column that `level:` means. @returns {Choice | undefined} */
function choiceOf(term, level, field = "") {
  const [sign = ""] = (field ? /^NOT\s+/ : /^(-|\+|NOT\s+)/).exec(term) ?? [];
  if (sign) {
    const inner = choiceOf(term.slice(sign.length), level, field);
    return inner && { ...inner, isExcluded: inner.isExcluded === (sign === "+") };
  }
  if (term.startsWith("(") && term.endsWith(")")) {
    const pieces = outermost(term.slice(1, -1));
    if (pieces.some((piece, at) => (piece === "OR") !== (at % 2 === 1))) return undefined;
    const members = pieces.filter((piece) => piece !== "OR").map((piece) => choiceOf(piece, level, field));
    const [first] = members;
    if (members.length === 1) return first;
    if (!first || members.some((member) => member?.field !== first.field || member.isExcluded)) return undefined;
    return { ...first, values: members.flatMap((member) => member?.values ?? []).sort() };
  }
  if (!field) {
    const [, name, rest] = FIELD_AND_REST.exec(term) ?? [];
    const own = unescape(name ?? "");
    return rest ? choiceOf(rest, level, own.toLowerCase() === "level" ? level : own) : undefined;
  }
  if (term === "*") return { field, values: [""], isExcluded: true, isWhole: false, isLoose: false };
  const [isMatch, equals, quoted, bare] = ONE_VALUE.exec(term) ?? [];
  const [values, isLoose] = [[unescape(quoted ?? bare ?? "")], /\p{L}/u.test(bare ?? "")];
  return isMatch ? { field, values, isExcluded: false, isWhole: Boolean(equals), isLoose } : undefined;
}

/** @param {string} piece @param {string} term @param {string} level */
function isSame(piece, term, level) {
  const choice = choiceOf(piece, level);
  return piece === term || (choice !== undefined && JSON.stringify(choice) === JSON.stringify(choiceOf(term, level)));
}

/** Whether `clicked` makes `other` needless, or would find nothing beside it. @param {Choice} clicked @param {Choice} other @param {boolean} areSeveral */
function replaces(clicked, other, areSeveral) {
  if (clicked.field.toLowerCase() !== other.field.toLowerCase()) return false;
  const isClicked = (/** @type {string} */ value) =>
    clicked.values.some((own) => own === value || (other.isLoose && own.toLowerCase() === value.toLowerCase()));
  if (clicked.isExcluded) return !other.isExcluded && other.values.every(isClicked);
  if (other.isExcluded) return other.values.some(isClicked);
  // Words of the message are no choice of its value.
  return !areSeveral && (other.isWhole || !clicked.isWhole || other.values.includes(""));
}

/** Whether every row of `query` must match `term`, which is part of it. @param {string} query @param {string} term @param {string} level */
export function demands(query, term, level) {
  const pieces = outermost(query);
  return pieces.includes("OR")
    ? isSame(`(${query.trim()})`, term, level)
    : pieces.some((it) => isSame(it, term, level));
}

/** @param {string} query @param {string} term @param {string} level */
export function withoutTerm(query, term, level) {
  return demands(query, term, level) ? piecesBut(query, (piece) => isSame(piece, term, level)).join(" ") : query;
}

/**
 * `query` with `term`, in place of the terms that it replaces.
 * @param {string} query @param {string} term @param {string} level @param {boolean} areSeveral
 */
export function withTerm(query, term, level, areSeveral) {
  if (demands(query, term, level)) return query;
  const clicked = choiceOf(term, level);
  const kept = piecesBut(query, (piece) => {
    const other = choiceOf(piece, level);
    return (
      piece === `-${term}` || term === `-${piece}` || Boolean(clicked && other && replaces(clicked, other, areSeveral))
    );
  });
  return [...kept, term].join(" ");
}

/** An AND that has lost a side goes too. @param {string} query @param {(piece: string) => boolean} isDropped */
function piecesBut(query, isDropped) {
  const written = outermost(query);
  const kept = (written.includes("OR") ? [`(${query.trim()})`] : written).filter((piece) => !isDropped(piece));
  const hasSides = (/** @type {number} */ at) =>
    kept.slice(0, at).some((piece) => piece !== "AND") && (kept[at + 1] ?? "AND") !== "AND";
  return kept.filter((piece, at) => piece !== "AND" || hasSides(at));
}
