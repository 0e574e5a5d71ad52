//! The names of users, and the labels of their tokens.

use anyhow::{Result, ensure};

/// Refuses what cannot be one. Basic authorization and the users file both end a name at a colon.
pub fn parse_name(name: &str) -> Result<String> {
    let is_allowed = |c: char| c.is_alphanumeric() || "._-@".contains(c);
    ensure!(!name.is_empty() && name.chars().all(is_allowed), "a name holds letters, digits and any of . _ - @");
    Ok(name.to_owned())
}
