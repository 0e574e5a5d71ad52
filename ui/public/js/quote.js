// Writing SQL, so that names and text stay names and text.

/** @param {string} name */
export function quoteName(name) {
  return `\`${name.replace(/[\\`]/g, "\\$&")}\``;
}

/** @param {string} text */
export function quoteText(text) {
  return `'${text.replace(/[\\']/g, "\\$&")}'`;
}

/** A WHERE clause on a line of its own, or nothing. @param {(string | false)[]} conditions */
export function where(...conditions) {
  const given = conditions.filter((condition) => condition && condition !== "true");
  return given.length > 0 ? `\nWHERE ${given.join(" AND ")}` : "";
}
