//! What `grainlog search`, `patterns` and `why` share with the MCP tools of those names. It all works through SQL, so it
//! is the same for a server and for a data folder.

mod advice;
mod changes;
mod context;
mod json;
mod line;
mod member;
mod moment;
mod search;

pub use self::advice::advised;
pub use self::changes::why;
pub use self::context::{Neighbour, Surroundings};
pub(crate) use self::json::JsonCells;
pub use self::json::json_object;
pub use self::line::{Line, Selection};
pub use self::member::Member;
pub use self::moment::{Moment, period_between};
pub use self::search::LineSearch;
