//! Column types beyond numbers, text and times.

use crate::scripts::play;

#[test]
fn enums_fixed_strings_addresses_and_named_tuples() {
    play(include_str!("scripts/types.txt"));
}
