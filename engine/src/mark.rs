//! A mark is a writer's note of how far it has come. It is stored in one step with the rows that it speaks of.

use serde::{Deserialize, Serialize};

/// Only the writer knows what the key and the value mean. The key is not 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub key: u128,
    pub value: Vec<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MarkChange {
    pub mark: Mark,
    /// The write is refused if the key has any other value, so two writers never store the same rows.
    pub replaces: Option<Vec<u8>>,
}
