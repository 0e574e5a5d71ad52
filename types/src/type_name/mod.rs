//! Types as ClickHouse spells them, such as `LowCardinality(Nullable(String))`.

mod names;
mod parse;
mod write;

pub use names::{TypeName, type_names};
