// Patterns and changes, as `server/src/routes/explorer/oncall.rs` sends them.

interface Found {
  rows: number;
  /** For each entry, the term that finds its rows among the search's. */
  terms: string[];
  milliseconds: number;
}

interface Pattern {
  pattern: string;
  rows: number;
  sample: string | null;
  /** If all its rows have one. */
  level: string | null;
}

interface Patterns extends Found {
  distinct: number;
  patterns: Pattern[];
}

interface Change {
  kind: "pattern" | "field";
  change: "new" | "surged" | "vanished" | "over-represented";
  what: string;
  rows: number;
  expected: number;
  sample: string | null;
  /** The fields that say the same. */
  also: string[];
}

interface Changes extends Found {
  period: { from: string; to: string };
  baseline: { from: string; to: string };
  expected: number;
  changes: Change[];
}
