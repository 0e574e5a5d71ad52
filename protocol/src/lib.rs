//! ClickHouse's native protocol for both of its sides, and its formats for results and for rows to insert.
//!
//! Packets are written to a `Vec<u8>` and read from any `BufRead`, so this crate knows no sockets and no database.
//! After an error in reading, the stream's position is unknown and the connection must close.

#![warn(missing_docs)]

mod block;
mod column;
mod format;
mod frame;
mod packet;
mod revision;
mod size;
mod wire;

pub use block::{Data, PackedData};
pub use format::{
    Format, FormatOptions, InputBlock, ResultWriter, Sharing, Statistics, printable, printable_json, read_rows,
    read_rows_with_keys,
};
pub use frame::{FrameReader, write_frames};
pub use packet::{
    ClientHello, ClientPacket, Codec, Granules, ProfileInfo, Progress, Query, ServerHello, ServerPacket, TableColumn,
};
pub use revision::Revision;
pub use wire::network_error;
