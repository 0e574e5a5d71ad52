// What `server/src/routes/explorer/query.rs` adds to an answer for the granule map and the chart.

interface Answer {
  /** These four are as `system.query_log` has them, as are `granulesRead` and `granulesTotal`. */
  granulesDisqualified: number;
  granulesQualified: number;
  granulesAmbivalent: number;
  granulesPruned: number;
  /** The positions of the columns that follow from the keys of a GROUP BY. */
  groupKeys: number[];
  /** Empty unless asked for. */
  severities: Description["severities"];
}
