//! What one table may hold, given what the engine has answered so far.
//!
//! A step that failed may have happened, and a write that is not yet acknowledged may be lost. So the model keeps every
//! state that those answers allow. What a reader sees must be one of them.

use std::collections::BTreeSet;

use crate::rows::{Content, RowSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Possibility {
    /// `None` if there is no such table.
    content: Option<Content>,
    /// How many of the accepted writes it includes. A crash can lose only the latest ones.
    writes: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Model {
    possible: BTreeSet<Possibility>,
    /// How many writes the engine has accepted.
    pub(crate) writes: usize,
    /// The rows that may have gone one by one: those that have expired, for instance.
    pub(crate) may_be_gone: RowSet,
}

impl Model {
    pub(crate) fn of_no_table() -> Self {
        Self { possible: [Possibility { content: None, writes: 0 }].into(), writes: 0, may_be_gone: 0 }
    }

    pub(crate) fn append(&mut self, rows: RowSet, are_noted: bool) {
        self.writes += 1;
        let extended = self.possible.iter().filter(|state| state.writes + 1 == self.writes).filter_map(|state| {
            let mut content = state.content?;
            content.rows |= rows;
            content.noted = content.noted.map(|noted| if are_noted { noted | rows } else { noted });
            Some(Possibility { content: Some(content), writes: self.writes })
        });
        self.possible.extend(extended.collect::<Vec<_>>());
    }

    /// The first so many writes can no longer be lost.
    pub(crate) fn acknowledge(&mut self, writes: usize) {
        self.possible.retain(|state| state.writes >= writes);
    }

    /// A change that happens whole or not at all, and for certain if it `succeeded`.
    pub(crate) fn change(&mut self, succeeded: bool, change: impl Fn(Option<Content>) -> Option<Content>) {
        let changed = self.possible.iter().map(|&state| Possibility { content: change(state.content), ..state });
        let changed: Vec<_> = changed.collect();
        if succeeded {
            self.possible.clear();
        }
        self.possible.extend(changed);
    }

    pub(crate) fn remove(&mut self, succeeded: bool, doomed: RowSet) {
        self.change(succeeded, |content| content.map(|content| without(content, doomed)));
    }

    pub(crate) fn allows(&self, seen: Option<Content>) -> Result<(), String> {
        let matches = |state: &Possibility| {
            let gone = self.may_be_gone & !seen.map_or(0, |seen| seen.rows);
            state.content.map(|content| without(content, gone)) == seen
        };
        if self.possible.iter().any(matches) {
            return Ok(());
        }
        Err(format!("The table is {seen:#x?}, and must be one of {:#x?}", self.possible))
    }

    /// A restart has found this. It holds from now on, unless it was read from a cache that is ahead of the medium:
    /// then a power cut may still take what no one has been promised.
    pub(crate) fn recover(&mut self, seen: Option<Content>, cache_is_ahead: bool) -> Result<(), String> {
        self.allows(seen)?;
        if !cache_is_ahead {
            self.possible.clear();
        }
        self.writes += 1;
        self.possible.insert(Possibility { content: seen, writes: self.writes });
        Ok(())
    }
}

fn without(content: Content, rows: RowSet) -> Content {
    Content { rows: content.rows & !rows, noted: content.noted.map(|noted| noted & !rows), ..content }
}
