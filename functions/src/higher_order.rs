//! Functions that take a lambda.

use crate::definition::Definition;

pub(crate) const FUNCTIONS: &[Definition] = &[];
