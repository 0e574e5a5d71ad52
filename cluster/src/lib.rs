//! Several nodes on one store. Any takes any request, one of them writes, and all share large queries.
//!
//! The store alone decides who writes, and what has been written. Nodes talk to each other only so that they need not ask
//! it, which would be slow and cost money.
//!
//! | module | owns |
//! | --- | --- |
//! | `wire` | connections between nodes, and the proof that the other end is one |
//! | `link` | asking another node, from a thread that blocks |
//! | `member` | one node, as SQL sees it |
//! | `member::port` | taking other nodes' connections |
//! | `member::news` | how it learns of commits, and of the other nodes, from the writer |
//! | `member::election` | when it claims the store |
//! | `member::shares` | a step of a query on other nodes, through `datafusion-distributed` |

#![warn(missing_docs)]

mod link;
mod member;
mod wire;

pub use member::{Member, MemberOptions};
pub use wire::TlsSource;
