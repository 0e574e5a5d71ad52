//! Choosing and building the set and the bloom filter of one run of one column.

use grainlog_index::{BloomBuilder, Scalar, SetBuilder, Summary, map_entries};
use grainlog_types::{ColumnType, PhysicalType, TypeFamily};

use super::run_values::Granules;
use crate::IndexKind;
use crate::segment::RunIndex;

/// Past this many values in a granule, most granules hold any given one, and a set would seldom rule one out.
const AUTOMATIC_SET_VALUES: usize = 32;
/// Sizes and counts recur all over a table, so a search for one reads many granules however good the filter is.
const COMMON_KEYS_RATE: f64 = 0.125;

/// `whole` is the summary of the run.
pub(super) fn build(
    ty: &ColumnType,
    wanted: &[IndexKind],
    granules: &Granules<'_>,
    whole: &Summary<'_>,
) -> Vec<(RunIndex, Vec<u8>)> {
    // The summary of a run with one value already says it all.
    if !ty.is_nested() && whole.range.is_none_or(|(min, max)| min == max) {
        return Vec::new();
    }
    let automatic = wanted.contains(&IndexKind::Automatic);
    let set_values = wanted.iter().filter_map(|kind| match *kind {
        IndexKind::Set { max_values: 0 } => Some(usize::MAX),
        IndexKind::Set { max_values } => Some(max_values as usize),
        IndexKind::Automatic => Some(AUTOMATIC_SET_VALUES),
        _ => None,
    });
    let rates = wanted.iter().filter_map(|kind| match *kind {
        IndexKind::Bloom { false_positive_rate } => Some(false_positive_rate),
        _ => None,
    });

    let (mut indexes, mut all_in_set) = (Vec::new(), false);
    if let Some(max_values) = set_values.max().filter(|_| !ty.is_nested()) {
        let mut set = SetBuilder::new(max_values);
        all_in_set = true;
        for granule in 0..granules.rows.len() {
            all_in_set &= granules.all(granule, |value| set.add(value));
            set.end_granule();
        }
        indexes.extend(set.finish().map(|set| (RunIndex::Set, set)));
    }
    // Times and floats are sought by range, and text has the token index.
    let is_sought_by_value = match ty.family() {
        TypeFamily::Integer | TypeFamily::Uuid | TypeFamily::Nested => true,
        TypeFamily::FixedString | TypeFamily::Enum | TypeFamily::Address => true,
        TypeFamily::Float | TypeFamily::Date | TypeFamily::DateTime | TypeFamily::String => false,
        TypeFamily::Decimal | TypeFamily::Bool | TypeFamily::Nothing | TypeFamily::Dynamic => false,
    };
    let rate = rates.min_by(f64::total_cmp);
    // A filter of a nested value holds its strings, so it would be of no use for other items.
    let can_be_probed = !ty.is_nested() || ty.holds_only_strings();
    if can_be_probed && !all_in_set && (rate.is_some() || automatic && is_sought_by_value) {
        let physical = ty.physical();
        let filter_of = |kind: RunIndex| {
            let mut bloom = BloomBuilder::default();
            for granule in 0..granules.rows.len() {
                granules.all(granule, |value| {
                    add_to_filter(&mut bloom, physical, kind, value);
                    true
                });
                bloom.end_granule();
            }
            // A key's own column serves a search that names it, so this filter is only for those that name none.
            if kind == RunIndex::MapValues {
                bloom.merge_if_smaller(whole.rows as usize);
            }
            match rate {
                Some(rate) => (kind, bloom.finish(rate)),
                None if bloom.has_common_keys() => (kind, bloom.finish(COMMON_KEYS_RATE)),
                None => (kind, bloom.finish_automatic(whole.rows as usize)),
            }
        };
        indexes.push(filter_of(RunIndex::Bloom));
        indexes.extend(matches!(physical, PhysicalType::Map(..)).then(|| filter_of(RunIndex::MapValues)));
    }
    indexes
}

#[inline(always)]
fn add_to_filter(bloom: &mut BloomBuilder, ty: PhysicalType<'_>, kind: RunIndex, value: Scalar<'_>) {
    match (ty, value) {
        (PhysicalType::Array(_), Scalar::Bytes(stored)) => bloom.add_items(stored),
        (PhysicalType::Map(..), Scalar::Bytes(stored)) => {
            let strings = map_entries(stored).map(|(key, value)| if kind == RunIndex::Bloom { key } else { value });
            strings.for_each(|string| bloom.add(Scalar::Bytes(string)));
        }
        _ => bloom.add(value),
    }
}
