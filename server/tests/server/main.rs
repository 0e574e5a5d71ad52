//! Tests of the real binary, over real sockets.
#![allow(clippy::unwrap_used)]

mod access;
mod alter;
mod cli;
mod credentials;
mod demo;
mod harness;
mod http;
mod ingest;
mod lifecycle;
mod limits;
mod line_crash;
mod line_protocol;
mod line_sender;
mod native;
mod operate;
