//! Several nodes on one store. Any takes any request, one of them writes, and all share large queries.
//!
//! The store alone decides who writes, and what has been written. Nodes talk to each other only so that they need not ask
//! it, which would be slow and cost money.
//!
//! | module | owns |
//! | --- | --- |
//! | `wire` | connections between nodes, and the proof that the other end is one |
//! | `port` | taking those connections |
//! | `link` | asking another node, from a thread that blocks |
//! | `news` | how a node learns of commits, and of the other nodes, from the writer |
//! | `election` | when a node claims the store |
//! | `shares` | a step of a query on other nodes, through `datafusion-distributed` |
//! | `member` | all of that, as SQL sees it |

#![warn(missing_docs)]

mod election;
mod link;
mod member;
mod news;
mod port;
mod shares;
mod wire;

pub use member::{Member, MemberOptions};
pub use wire::TlsSource;
