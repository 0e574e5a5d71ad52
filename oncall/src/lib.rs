//! What someone on call asks of a table: which kinds of message it has, and what has changed.
//!
//! Every answer is made of SQL queries to a [`Source`]. So it is the same from a server, a data folder and the
//! explorer, and the user's rights and row filter hold with no code here.

#![warn(missing_docs)]

mod columns;
mod patterns;
mod row;
mod scope;
mod source;
mod why;

pub use crate::columns::Columns;
pub use crate::patterns::{Pattern, Patterns, patterns};
pub use crate::row::{TextRow, rows_as_text};
pub use crate::scope::{Period, Question, Table, time_literal};
pub use crate::source::Source;
pub use crate::why::{Change, ChangeKind, Changes, Subject, empty_baseline, why};
