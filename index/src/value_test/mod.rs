//! Tests of one value, converted once to their column's domain. Indexes and the row filter both call these.

mod lookup;
mod sieve;
mod stored_ids;
mod within;
mod words;

use std::ops::{Bound, RangeBounds};

pub(crate) use lookup::Lookup;
pub use stored_ids::StoredIds;
pub use within::map_entries;
pub(crate) use words::WordSet;

use self::within::Within;
use crate::skip::hash;
use crate::text::{TextSearch, longest_variable_hash};
use crate::{ColumnTest, Comparison, Domain, Literal, Pattern, Scalar, Verdict};

/// Long before this many keys, false hits alone leave no granule ruled out.
const MAX_BLOOM_PROBES: usize = 1 << 16;

/// Which values pass. NULL and negation are the business of the leaf that holds this.
pub(crate) enum ValueTest {
    Never,
    Words(WordSet),
    Range(Bound<Vec<u8>>, Bound<Vec<u8>>),
    /// Sorted, with no repeats.
    Members(Vec<Vec<u8>>),
    Pattern(Pattern),
    Within(Box<Within>),
}

impl ValueTest {
    /// `NotEqual` gives the test for `Equal`, which the leaf negates. `None` if the test does not suit the domain.
    pub(crate) fn new(test: &ColumnTest, domain: Domain) -> Option<Self> {
        use Bound::{Excluded, Included, Unbounded};

        let members = match (test, domain) {
            (ColumnTest::IsNull, _) => return Some(Self::Never),
            (ColumnTest::Text(pattern), Domain::Bytes) => return Some(Self::Pattern(pattern.clone())),
            (ColumnTest::Within(place, test), Domain::Bytes) => {
                return Some(Self::Within(Box::new(Within::new(place, test)?)));
            }
            (ColumnTest::Text(_) | ColumnTest::Within(..), _) => return None,
            (ColumnTest::In(members), _) => &members[..],
            (ColumnTest::Compare(Comparison::Equal | Comparison::NotEqual, literal), _) => {
                std::slice::from_ref(literal)
            }
            (ColumnTest::Compare(comparison, literal), Domain::Bytes) => {
                let limit = bytes_of(literal)?;
                return Some(match comparison {
                    Comparison::Less => Self::Range(Unbounded, Excluded(limit)),
                    Comparison::LessOrEqual => Self::Range(Unbounded, Included(limit)),
                    Comparison::Greater => Self::Range(Excluded(limit), Unbounded),
                    _ => Self::Range(Included(limit), Unbounded),
                });
            }
            (ColumnTest::Compare(comparison, literal), _) => {
                return WordSet::compared(*comparison, literal, domain).map(Self::Words);
            }
        };
        if domain != Domain::Bytes {
            return WordSet::members(members, domain).map(Self::Words);
        }
        let mut members = members.iter().map(bytes_of).collect::<Option<Vec<_>>>()?;
        members.sort_unstable();
        members.dedup();
        Some(Self::Members(members))
    }

    #[inline]
    pub(crate) fn passes(&self, value: Scalar<'_>) -> bool {
        match (self, value) {
            (Self::Words(set), Scalar::Word(word)) => set.contains(word),
            (Self::Range(low, high), Scalar::Bytes(bytes)) => {
                RangeBounds::<[u8]>::contains(&(as_slice(low), as_slice(high)), bytes)
            }
            (Self::Members(members), Scalar::Bytes(bytes)) => match &members[..] {
                [only] => only == bytes,
                _ => members.binary_search_by(|member| member[..].cmp(bytes)).is_ok(),
            },
            (Self::Pattern(pattern), Scalar::Bytes(bytes)) => pattern.matches(bytes),
            (Self::Within(within), Scalar::Bytes(stored)) => within.passes(stored),
            _ => false,
        }
    }

    /// The verdict on all values from `min` to `max`.
    #[inline]
    pub(crate) fn on_range(&self, min: Scalar<'_>, max: Scalar<'_>) -> Verdict {
        let (none, all) = match (self, min, max) {
            (Self::Words(set), Scalar::Word(min), Scalar::Word(max)) => return set.on_range(min, max),
            _ if min == max => {
                let passes = self.passes(min);
                (!passes, passes)
            }
            (Self::Range(low, high), Scalar::Bytes(first), Scalar::Bytes(last)) => {
                let reaches_low = RangeBounds::<[u8]>::contains(&(as_slice(low), Bound::Unbounded), last);
                let reaches_high = RangeBounds::<[u8]>::contains(&(Bound::Unbounded, as_slice(high)), first);
                (!reaches_low || !reaches_high, self.passes(min) && self.passes(max))
            }
            (Self::Members(members), Scalar::Bytes(min), Scalar::Bytes(max)) => {
                let next = members.get(members.partition_point(|member| member[..] < *min));
                (next.is_none_or(|member| member[..] > *max), false)
            }
            (Self::Pattern(pattern), Scalar::Bytes(min), Scalar::Bytes(max)) => match pattern.prefix() {
                // An empty slice points nowhere, and `memcmp`'s masked load from there is very slow.
                ([], suffices) => (false, suffices),
                (prefix, suffices) => {
                    let none = max < prefix || (min > prefix && !min.starts_with(prefix));
                    (none, suffices && min.starts_with(prefix) && max.starts_with(prefix))
                }
            },
            (Self::Within(_), ..) => (false, false),
            _ => (true, false),
        };
        match (none, all) {
            (true, _) => Verdict::Disqualified,
            (_, true) => Verdict::Qualified,
            _ => Verdict::Ambivalent,
        }
    }

    /// The hashes of all passing values, if they are few enough to look up in a bloom filter.
    pub(crate) fn bloom_probes(&self) -> Option<Vec<u64>> {
        match self {
            Self::Words(set) if set.is_list() => {
                Some(set.list(MAX_BLOOM_PROBES)?.map(|word| hash(Scalar::Word(word))).collect())
            }
            Self::Members(members) if members.len() <= MAX_BLOOM_PROBES => {
                Some(members.iter().map(|member| hash(Scalar::Bytes(member))).collect())
            }
            Self::Within(within) => within.bloom_probes(),
            _ => None,
        }
    }

    /// For a list of ids: the hash of one variable token of each. A row that equals a member has that variable.
    pub(crate) fn variable_probes(&self) -> Option<Vec<u64>> {
        match self {
            Self::Members(members) if members.len() <= MAX_BLOOM_PROBES => {
                members.iter().map(|member| longest_variable_hash(member)).collect()
            }
            _ => None,
        }
    }

    /// The text that a passing value must hold.
    pub(crate) fn text_search(&self) -> Option<TextSearch> {
        match self {
            Self::Pattern(pattern) => TextSearch::for_pattern(pattern),
            Self::Members(members) => TextSearch::for_members(members),
            _ => None,
        }
    }
}

fn bytes_of(literal: &Literal) -> Option<Vec<u8>> {
    match literal {
        Literal::Bytes(bytes) => Some(bytes.clone()),
        _ => None,
    }
}

fn as_slice(bound: &Bound<Vec<u8>>) -> Bound<&[u8]> {
    bound.as_ref().map(Vec::as_slice)
}
