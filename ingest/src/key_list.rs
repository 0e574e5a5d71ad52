//! A short list of keys with some role, against which every key of every row is tested.

/// In order of preference. They match in any letter case.
pub(crate) struct KeyList {
    keys: &'static [&'static str],
    /// Bit n of the entry for a byte is set if one of the keys starts with that byte and is n bytes long. Nearly all
    /// other keys fail this one test.
    lengths_by_initial: [u32; 256],
}

impl KeyList {
    pub(crate) const fn new(keys: &'static [&'static str]) -> Self {
        let (mut lengths_by_initial, mut at) = ([0; 256], 0);
        while at < keys.len() {
            let key = keys[at].as_bytes();
            lengths_by_initial[key[0].to_ascii_lowercase() as usize] |= 1 << key.len();
            lengths_by_initial[key[0].to_ascii_uppercase() as usize] |= 1 << key.len();
            at += 1;
        }
        Self { keys, lengths_by_initial }
    }

    /// Has no keys, but [`Self::may_have`] passes those of all the lists.
    pub(crate) const fn filter_for(lists: &[&Self]) -> Self {
        let (mut lengths_by_initial, mut at) = ([0; 256], 0);
        while at < lists.len() * 256 {
            lengths_by_initial[at % 256] |= lists[at / 256].lengths_by_initial[at % 256];
            at += 1;
        }
        Self { keys: &[], lengths_by_initial }
    }

    #[inline]
    pub(crate) fn may_have(&self, key: &[u8]) -> bool {
        key.first()
            .is_some_and(|first| u64::from(self.lengths_by_initial[usize::from(*first)]) >> key.len().min(32) & 1 == 1)
    }

    /// The key's position in the list.
    #[inline]
    pub(crate) fn rank(&self, key: &[u8]) -> Option<usize> {
        if !self.may_have(key) {
            return None;
        }
        self.keys.iter().position(|known| known.as_bytes().eq_ignore_ascii_case(key))
    }

    #[inline]
    pub(crate) fn has(&self, key: &[u8]) -> bool {
        self.rank(key).is_some()
    }
}
