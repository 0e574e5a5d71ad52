//! Writes to the table writer of another process, from `grainlog import` through the native port, or from
//! one node of a cluster to its writer.
//!
//! The sender parses its input and converts it to columns, so only Native blocks and marks travel. One write is a few
//! requests on one connection, each of which is answered before the next is sent:
//!
//! | request | the receiver | and answers with |
//! | --- | --- | --- |
//! | table | finds or makes a table, and adds the columns that the sender wants | a number for the table as it is |
//! | widen | gives a number column a type that the sender needs, if it can | the same |
//! | columns | looks up the sender's keys, which may be few of the table's | their columns |
//! | hold | computes the table's expressions on a batch, and keeps it in memory | the rows on which one failed |
//! | append | in place of that for a stream, stores the batch at once | the size for the next |
//! | store | stores all that it holds, with the marks and the rejected lines, and commits | counts for the summary |
//!
//! Nothing of a file is stored before the last, so a connection that breaks in the middle of a write doubles no row.

#![warn(missing_docs)]

mod message;
mod receiver;
mod relay;
mod routed;
mod sender;

pub use self::message::Receipt;
pub use self::receiver::WriteReceiver;
pub use self::relay::{Relay, split_relayed};
pub use self::routed::{Routed, RoutedImport, RoutedRequest, RoutedStream};
pub use self::sender::{ForwardedWrite, NativeLink, RemoteTable, read_marks};
