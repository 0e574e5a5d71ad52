// What the server sends, as `server/src/routes/explorer` defines it.

/// <reference types="uplot" />

/** `null` is NULL. Numbers are text, so that those of 64 bits stay exact. An instant is ISO 8601, in UTC. */
type Cell = string | null;

interface Column {
  name: string;
  type: string;
  kind: "time" | "date" | "number" | "text" | "nested" | "other";
  isMessage?: true;
  /** MATERIALIZED. */
  isComputed?: true;
}

/** One key of a log line. */
interface LineField {
  name: string;
  text: string;
  kind: Column["kind"];
  /** The keys of a Map, or the paths of a JSON column. */
  entries?: LineField[];
  /** It says where its line comes from. */
  isSource?: true;
}

interface Answer {
  columns: Column[];
  rows: Cell[][];
  /** In place of `rows`, if asked for. */
  lines: LineField[][];
  isCutShort: boolean;
  milliseconds: number;
  granulesRead: number;
  granulesTotal: number;
  /** For each part, a letter for each of its granules. Empty unless asked for. */
  granules: string[];
}

interface Needle {
  /** `null` is every column. */
  column: string | null;
  text: string;
  startsWord: boolean;
  endsWord: boolean;
}

interface Translation {
  condition: string;
  highlights: Needle[];
}

/** `start` and `end` count code points. */
interface Mistake {
  mistake: string;
  start: number;
  end: number;
}

interface Hint {
  /** Pieces of a search are in backticks. */
  message: string;
  searches: string[];
  isMistake: boolean;
}

interface Description {
  /** The first columns, and those that have a role or keys. */
  columns: Column[];
  hasMoreColumns: boolean;
  /** Whether its rows may have fields that are no columns. */
  hasKeys: boolean;
  time: string | null;
  message: string | null;
  level: string | null;
  sources: string[];
  /** The name of each severity, and a regular expression for its spellings. */
  severities: [name: string, spellings: string][];
  /** Every row so far has a `_seq` below this. */
  arrived: string;
  extent: [oldest: string, newest: string] | null;
  /** The greatest time that is at most an hour ahead of `now`. */
  latest: string | null;
  /** The SQL that selects a row as a person would want it. */
  selectList: string;
  /** The SQL that selects a row as a line. */
  lineList: string;
  now: number;
  translation: Translation | Mistake;
}
