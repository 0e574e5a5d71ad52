//! What can be proved about rows without reading them.
//!
//! A [`Predicate`] is bound to its columns' domains as a [`Condition`]. The same condition then bounds the matching
//! rows of each granule from its indexes, and tests the rows of those that stay ambivalent. This crate works on byte
//! slices, and knows neither files nor SQL.

#![warn(missing_docs)]

mod bounds;
mod bytes;
mod classify;
mod condition;
mod overlap;
mod predicate;
mod scalar;
mod sketch;
mod skip;
mod text;
#[cfg(test)]
mod text_exactness;
mod top_k;
mod value_test;

pub use bounds::{RowBounds, Verdict};
pub use bytes::{ByteReader, Damage, Section, Storage, put_bytes, put_varint};
pub use classify::{Classification, MAX_RUN_GRANULES, RunIndexes};
pub use condition::{Condition, Cost, Leaf, Node};
pub use overlap::Overlap;
pub use predicate::{ColumnId, ColumnTest, Comparison, Literal, NestedStrings, Predicate};
pub use scalar::{Domain, Scalar, word};
pub use sketch::DistinctSketch;
pub use skip::{BloomBuilder, MAX_BOUND_BYTES, SetBuilder, Summary, SummaryTable, SummaryTableBuilder, cut_bounds};
pub use text::{
    Pattern, PatternError, RunTerms, StoredToken, TemplateTerms, TermIndex, TermIndexBuilder, TermMatches, TokenPlaces,
    VariableTokens, compile_regex, escape_like, shape, template, tokens,
};
pub use top_k::{KthMin, Order, RankedKey};
pub use value_test::{StoredIds, map_entries};
