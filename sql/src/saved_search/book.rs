//! All saved searches at one moment, and the records of which that is made.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{SavedSearch, SearchName};
use crate::journal::{Journaled, StoredAt, is_worth_tidying};

/// Stored as JSON, so these names are part of the file format. A later record of a name replaces the earlier ones.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    Saved(Arc<SavedSearch>),
    Dropped(SearchName),
}

#[derive(Clone, Default)]
pub(super) struct Book {
    searches: BTreeMap<SearchName, (Arc<SavedSearch>, StoredAt)>,
    /// Of all records so far, outdated or not.
    bytes: usize,
}

impl Book {
    pub(super) fn searches(&self) -> impl Iterator<Item = &Arc<SavedSearch>> {
        self.searches.values().map(|(search, _)| search)
    }

    pub(super) fn search(&self, name: &SearchName) -> Option<&Arc<SavedSearch>> {
        self.searches.get(name).map(|(search, _)| search)
    }

    /// The `_seq` of the records that are still needed, if it is time to remove the others.
    pub(super) fn records_to_keep(&self) -> Option<Vec<u64>> {
        let current = self.searches.values().map(|(_, at)| at);
        let needed_bytes = current.clone().map(|at| at.bytes).sum();
        is_worth_tidying(self.bytes, needed_bytes).then(|| current.map(|at| at.seq).collect())
    }
}

impl Journaled for Book {
    const TABLE: &'static str = "search_journal";
    type Record = Record;

    fn take(&mut self, record: Record, at: StoredAt) {
        self.bytes += at.bytes;
        match record {
            Record::Saved(search) => _ = self.searches.insert(search.name.clone(), (search, at)),
            Record::Dropped(name) => _ = self.searches.remove(&name),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Stored data has these forms. Add to them, and change none.
    #[test]
    fn each_kind_of_stored_record_is_read_whole() {
        let name = |filter: Value| json!({"database": "d", "table": "t", "row_filter": filter, "name": "Errors"});
        let search = json!({
            "name": name(json!("tenant:pay")), "search": "level:error", "parameters": "range=1h", "owner": "ana",
            "time": {"secs_since_epoch": 9, "nanos_since_epoch": 1},
        });
        for stored in [json!({"saved": search}), json!({"dropped": name(Value::Null)})] {
            let record: Record = serde_json::from_value(stored.clone()).unwrap();
            assert_eq!(serde_json::to_value(record).unwrap(), stored);
        }
    }
}
