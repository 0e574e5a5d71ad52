//! A key that has several values in one row.

use foldhash::HashMap;

use super::Draft;
use crate::row::{Cell, Value};

/// Up to this many keys are compared in pairs, which allocates nothing.
const FEW_KEYS: usize = 24;

impl Draft<'_> {
    /// Gives each key that repeats, among the cells from `first` on, a JSON array of all of its values.
    pub(crate) fn gather_repeats(&mut self, first: usize) {
        let cells = &self.cells()[first..];
        let key = |cell: &Cell| self.read_bytes(cell.key);
        let repeats = |at: usize| cells[..at].iter().any(|earlier| key(earlier) == key(&cells[at]));
        if cells.len() <= FEW_KEYS && !(1..cells.len()).any(repeats) {
            return;
        }
        let (mut groups, mut positions) = (Vec::<Vec<Cell>>::new(), HashMap::default());
        for cell in cells {
            match *positions.entry(key(cell)).or_insert(groups.len()) {
                known if known < groups.len() => groups[known].push(*cell),
                _ => groups.push(vec![*cell]),
            }
        }
        self.truncate(first);
        for group in groups {
            let Cell { key, written, value } = group[0];
            if group.len() == 1 {
                self.push(key, written, value);
            } else {
                let array: serde_json::Value = group.iter().map(|cell| self.read(cell.written)).collect();
                let written = self.span(&array.to_string());
                self.push(key, written, Value::Text);
            }
        }
    }
}
