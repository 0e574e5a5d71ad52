//! What a table holds at one moment: its schema, its parts and its memtable. Writers publish one, and readers share it.

use std::sync::Arc;

use crate::TableSchema;
use crate::memtable::Chunk;
use crate::part::{Part, PartitionTest};

/// The committed rows at one moment. A change replaces the whole.
#[derive(Clone)]
pub(crate) struct Version {
    pub(crate) schema: Arc<TableSchema>,
    /// By partition, and then by age.
    pub(crate) parts: Vec<Arc<Part>>,
    /// The memtable, in order of arrival.
    pub(crate) chunks: Vec<Arc<Chunk>>,
    /// A flush has taken this many of the first chunks, so new rows must not be joined to them.
    pub(crate) frozen_chunks: usize,
}

impl Version {
    pub(crate) fn of_parts(schema: Arc<TableSchema>, parts: impl IntoIterator<Item = Arc<Part>>) -> Self {
        let mut version = Self { schema, parts: Vec::new(), chunks: Vec::new(), frozen_chunks: 0 };
        version.add_parts(parts);
        version
    }

    pub(crate) fn parts_in(&self, is_partition: &PartitionTest<'_>) -> Vec<Arc<Part>> {
        self.parts.iter().filter(|part| is_partition(part.partition())).cloned().collect()
    }

    pub(crate) fn add_parts(&mut self, parts: impl IntoIterator<Item = Arc<Part>>) {
        self.parts.extend(parts);
        self.parts.sort_by(|a, b| (a.partition(), a.id).cmp(&(b.partition(), b.id)));
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = &[Arc<Part>]> {
        self.parts.chunk_by(|a, b| a.partition() == b.partition())
    }
}
