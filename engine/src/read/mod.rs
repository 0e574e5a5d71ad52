//! Reading a snapshot: a scan in storage order, or the top K rows under some other order.

mod driver;
mod estimate;
mod explain;
mod fates;
mod filter;
mod group;
mod plan;
mod reader;
mod request;
mod scan;
mod snapshot;
mod source;
mod top_k;

pub use explain::{Explanation, IndexStep, IndexUsed};
pub use fates::Fate;
pub use group::{Computed, Input, Measure};
pub use reader::Reader;
pub use request::{MemoryBudget, OpaqueCondition, ReadCounts, ReadOptions, ReadProgress, ReadRequest, SortKey};

pub use crate::snapshot::{PartInfo, Snapshot};
