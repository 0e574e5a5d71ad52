//! Reading a snapshot: a scan in storage order, or the top K rows under some other order.

mod driver;
mod estimate;
mod explain;
mod fates;
mod filter;
mod group;
mod memory;
mod plan;
mod progress;
mod reader;
mod request;
mod scan;
mod snapshot;
mod source;
mod top_k;

pub use explain::{Explanation, IndexStep, IndexUsed};
pub use fates::Fate;
pub use group::{Computed, GroupReader, Input, Measure};
pub use memory::{MemoryBudget, Need, Reservation};
pub use progress::{ReadCounts, ReadProgress};
pub use reader::Reader;
pub use request::{OpaqueCondition, ReadOptions, ReadRequest, SortKey};
