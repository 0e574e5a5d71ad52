//! Enums, addresses, fixed strings and named tuples.
