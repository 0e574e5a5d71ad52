//! The first look at a stored id under an IN list of strings, with no text rebuilt.

use super::sieve::Sieve;
use crate::template;

/// The members that are hex ids or UUIDs, by the last bytes with which they would be stored.
pub struct StoredIds(Sieve);

/// A field may leave out the length with which a variable starts, and ids that count up differ at their ends.
fn key_of(stored: &[u8]) -> Option<u64> {
    stored.last_chunk().map(|last| u32::from_le_bytes(*last).into())
}

impl StoredIds {
    /// `None` if no member is such an id.
    pub(crate) fn new(members: &[Vec<u8>]) -> Option<Self> {
        let (mut text, mut stored) = (Vec::new(), Vec::new());
        let key = |member: &Vec<u8>| {
            text.clear();
            stored.clear();
            template::cut(member, &mut text, &mut stored, &mut Vec::new());
            key_of(&stored).filter(|_| template::is_one_hex_id(&text))
        };
        let keys: Vec<_> = members.iter().filter_map(key).collect();
        (!keys.is_empty()).then(|| Self(Sieve::new(keys.iter().copied(), keys.len())))
    }

    /// Whether a row with these loose fields can be a member. Its template [`template::is_one_hex_id`].
    #[inline]
    pub fn may_hold(&self, loose: &[u8]) -> bool {
        key_of(loose).is_none_or(|key| self.0.may_hold(key))
    }
}
