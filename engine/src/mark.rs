//! A mark is a writer's note of how far it has come. It is stored in one step with the rows that it speaks of.

/// Only the writer knows what the key and the value mean. The key is not 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// A table keeps the latest mark with each key.
    pub key: u128,
    /// How far the writer has come, such as an offset in a file.
    pub value: Vec<u8>,
}

/// A new mark, to be stored only if the old one is still as the writer last saw it.
#[derive(Clone, Debug)]
pub struct MarkChange {
    /// What the table has once the write is stored.
    pub mark: Mark,
    /// The write is refused if the key has any other value, so two writers never store the same rows.
    pub replaces: Option<Vec<u8>>,
}
