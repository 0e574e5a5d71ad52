//! IPv4 and IPv6 addresses, and their ranges.

use crate::definition::Definition;

pub(crate) const FUNCTIONS: &[Definition] = &[];
