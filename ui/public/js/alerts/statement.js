// The SQL of an alert on a search.

import { quoteName, where } from "../quote.js";

/**
 * @typedef {object} Draft
 * @property {string} name
 * @property {number | null} threshold It fires on more rows than this, or on silence if it is null.
 * @property {string} span How far back a run looks. Like the next two, it is as in `5 MINUTE`.
 * @property {string} period
 * @property {string} wait Empty to fire at once.
 * @property {string} field Each of its values fires by itself. Empty for one alert in all.
 */

/** A source that has been silent for longer than this is taken to be gone on purpose. */
const REMEMBERED = "1 DAY";

/**
 * No column gets an alias, as that would hide a field of the same name from the search's condition.
 * @param {import("../logs/search.js").Search} search @param {Draft} draft
 */
export function alertQuery({ from, condition, time }, { threshold, span, field }) {
  const key = field && quoteName(field);
  /** @param {string} measure @param {string} within @param {string} test */
  const select = (measure, within, test) =>
    `SELECT ${key && `${key}, `}${measure} ${from}${where(condition, `${time} > now() - INTERVAL ${within}`)}\n` +
    `${key && `GROUP BY ${key} `}HAVING ${measure} ${test}`;
  if (threshold !== null) return select("count()", span, `> ${threshold}`);
  // A value with no rows has no group, so a longer span must show which values there are.
  return key ? select(`max(${time})`, REMEMBERED, `<= now() - INTERVAL ${span}`) : select("count()", span, "= 0");
}

/** @param {import("../logs/search.js").Search} search @param {Draft} draft */
export function alertStatement(search, draft) {
  const { name, period, wait } = draft;
  return `CREATE ALERT ${quoteName(name)} EVERY ${period}${wait && ` FOR ${wait}`} AS\n${alertQuery(search, draft)}`;
}
