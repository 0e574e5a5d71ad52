//! SQL against a real engine in a temporary folder.
#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod aggregates;
mod alter;
mod drift;
mod exact_values;
mod fitting;
mod functions;
mod harness;
mod inserts;
mod join_model;
mod joins;
mod keys;
mod limit_by;
mod limits;
mod nested_indexes;
mod overflow;
mod plain_scan;
mod planning;
mod rare_keys;
mod refusals;
mod resources;
mod scripts;
mod search;
mod sessions;
mod spilling;
mod stored_plans;
mod tables;
mod time_functions;
mod token_counts;
mod types;
mod users;
mod views;
mod window_model;
