//! Bounds on a query's shape. They keep every recursion within a 2 MiB stack, even in a debug build.

use grainlog_types::{ColumnType, Error, ErrorCode, Result};

/// The bytes of a statement, less the rows of an INSERT. An IN list of 100,000 trace ids takes a quarter of it.
pub const MAX_QUERY_BYTES: usize = 16 << 20;
/// Each has a thread, and may start more.
const MAX_RUNNING_QUERIES: usize = 256;
/// Levels of nesting, with aliases and subqueries written out.
const MAX_DEPTH: usize = 200;
/// The levels that a subquery counts for: it takes far more stack than a call does.
pub(crate) const SUBQUERY_DEPTH: usize = 10;
/// Nodes in a query's expressions, with aliases and CTEs written out. Twenty lines of them can reach this.
const MAX_SIZE: usize = 1_000_000;
/// The nodes that a SELECT counts for.
pub(crate) const SELECT_SIZE: usize = 100;
/// Each join deepens the plan.
const MAX_JOINS: usize = 32;
/// Each may take a few megabytes once it is compiled.
const MAX_REGEXES: usize = 500;
/// Arrow's kernels recurse over a type, with large frames.
const MAX_TYPE_DEPTH: usize = 12;
const MAX_TYPE_SIZE: usize = 10_000;

pub(crate) fn check_length(bytes: usize) -> Result<()> {
    if bytes <= MAX_QUERY_BYTES {
        return Ok(());
    }
    let message = format!("The statement has {bytes} bytes, and the limit is {} MiB", MAX_QUERY_BYTES >> 20);
    Err(Error::new(ErrorCode::TooManyBytes, message))
}

pub(crate) fn check_running(queries: usize) -> Result<()> {
    if queries <= MAX_RUNNING_QUERIES {
        return Ok(());
    }
    let message = format!("The server is already running {MAX_RUNNING_QUERIES} statements. Try again later");
    Err(Error::new(ErrorCode::TooManySimultaneousQueries, message))
}

pub(crate) fn check_depth(depth: usize) -> Result<()> {
    if depth <= MAX_DEPTH {
        return Ok(());
    }
    let message = format!("The query nests more than {MAX_DEPTH} levels deep. A subquery counts as {SUBQUERY_DEPTH}");
    Err(Error::new(ErrorCode::TooDeepAst, message))
}

pub(crate) fn check_size(size: usize) -> Result<()> {
    if size <= MAX_SIZE {
        return Ok(());
    }
    let message = format!("The query has more than {MAX_SIZE} elements once its aliases and CTEs are written out");
    Err(Error::new(ErrorCode::TooBigAst, message))
}

pub(crate) fn check_joins(joins: usize) -> Result<()> {
    if joins <= MAX_JOINS {
        return Ok(());
    }
    Err(Error::new(ErrorCode::TooBigAst, format!("A query may have {MAX_JOINS} joins, with its CTEs written out")))
}

pub(crate) fn check_regexes(regexes: usize) -> Result<()> {
    if regexes <= MAX_REGEXES {
        return Ok(());
    }
    let message = format!("A query may have {MAX_REGEXES} regular expressions. Join them with `|`");
    Err(Error::new(ErrorCode::TooBigAst, message))
}

pub(crate) fn check_type(ty: &ColumnType) -> Result<()> {
    fn size(ty: &ColumnType, levels_left: usize) -> Option<usize> {
        let inner = |ty| size(ty, levels_left.checked_sub(1)?);
        match ty {
            ColumnType::Array(item) => inner(item),
            ColumnType::Map(key, value) => Some(inner(key)? + inner(value)?),
            ColumnType::Tuple(members) => members.iter().map(inner).sum(),
            _ => Some(1),
        }
    }
    if size(ty, MAX_TYPE_DEPTH).is_some_and(|size| size <= MAX_TYPE_SIZE) {
        return Ok(());
    }
    let message = format!("A type may nest {MAX_TYPE_DEPTH} levels deep, and have {MAX_TYPE_SIZE} members in all");
    Err(Error::new(ErrorCode::TooBigAst, message))
}
