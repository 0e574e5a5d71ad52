// The two things that are known of a granule, and the letter that stands for them in an answer.

/**
 * @typedef {object} Term
 * @property {string} name That of its colour.
 * @property {string} label
 * @property {string} meaning
 * @property {string} letters Those of the granules that it is true of.
 * @property {(answer: Answer) => number} count As `system.query_log` has it.
 */

/** What the indexes said. Each granule has one. They are stacked in this order within a square. @type {Term[]} */
export const VERDICTS = [
  {
    name: "disqualified",
    label: "Disqualified",
    meaning: "An index proved that no row matches.",
    letters: "d",
    count: (answer) => answer.granulesDisqualified,
  },
  {
    name: "qualified",
    label: "Qualified",
    meaning: "An index proved that every row matches.",
    letters: "qPR",
    count: (answer) => answer.granulesQualified,
  },
  {
    name: "ambivalent",
    label: "Ambivalent",
    meaning: "Some rows may match, or the query never needed to ask.",
    letters: "apr",
    count: (answer) => answer.granulesAmbivalent,
  },
];

/** @type {Term} */
export const READ = {
  name: "read",
  label: "Read",
  meaning: "Some of its data was decoded.",
  letters: "Rr",
  count: (answer) => answer.granulesRead,
};

/** @type {Term} */
export const PRUNED = {
  name: "pruned",
  label: "Pruned by the threshold",
  meaning: "Left unread, as its best row could not beat those found.",
  letters: "Pp",
  count: (answer) => answer.granulesPruned,
};

/** Another node reports only its counts, so these are drawn with no verdict. */
export const ON_ANOTHER_NODE = "n";
