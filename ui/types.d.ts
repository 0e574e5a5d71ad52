// What the server sends, as `server/src/routes/explorer` defines it.

/// <reference types="uplot" />

/** `null` is NULL. Numbers are text, so that those of 64 bits stay exact. An instant is ISO 8601, in UTC. */
type Cell = string | null;

interface Column {
  name: string;
  type: string;
  kind: "time" | "date" | "number" | "text" | "nested" | "other";
}

interface Answer {
  columns: Column[];
  rows: Cell[][];
  isCutShort: boolean;
  milliseconds: number;
  granulesRead: number;
  granulesTotal: number;
  /** For each part, a letter for each of its granules. Empty unless asked for. */
  granules: string[];
}

interface Needle {
  column: string;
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

interface Description {
  columns: Column[];
  time: string | null;
  message: string | null;
  level: string | null;
  sources: string[];
  /** Every row so far has a `_seq` below this. */
  arrived: string;
  extent: [oldest: string, newest: string] | null;
  hasLastHour: boolean;
  /** The SQL that selects `columns`. */
  selectList: string;
  now: number;
  translation: Translation | Mistake;
}
