//! Reading a snapshot: a scan in storage order, or the top K rows under some other order.

mod ahead;
mod any_key;
mod by_template;
mod driver;
mod estimate;
mod explain;
mod fates;
mod filter;
mod group;
mod leaf_filter;
mod memory;
mod plan;
mod progress;
mod reader;
mod recent_runs;
mod request;
mod run_indexes;
mod scan;
mod scan_ahead;
mod snapshot;
mod source;
mod top_k;
mod whole_rows;

pub use explain::{Explanation, IndexStep, IndexUsed};
pub use fates::{Fate, GranuleRecord};
pub use group::{Choice, Computed, Fold, Folding, GroupReader, Input, Measure};
pub use memory::{MemoryBudget, Need, Reservation};
pub use progress::{ReadCounts, ReadProgress};
pub use reader::Reader;
pub use request::{AnyValue, MapEntry, OpaqueCondition, ReadOptions, ReadRequest, SortKey};
