//! The names of aggregate functions, and the suffixes that change what they do.

use serde::{Deserialize, Serialize};

/// What one set of accumulators computes.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum AggregateKind {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    Any,
    AnyLast,
    ArgMin,
    ArgMax,
    Quantile {
        exact: bool,
        several: bool,
    },
    /// A quantile that is found from the total weight of each distinct value. With no weights, each row weighs 1.
    WeightedQuantile {
        method: WeightedMethod,
        has_weights: bool,
        several: bool,
    },
    GroupArray,
    GroupUniqArray,
    TopK,
    Histogram,
    /// Any function but a count, of a bare NULL.
    Null,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum WeightedMethod {
    Exact,
    /// Whole milliseconds, up to 30 s.
    Timing,
    /// As a t-digest interpolates.
    Digest,
}

/// A function that is worked out from the results of others.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Formula {
    Variance { of_sample: bool },
    Deviation { of_sample: bool },
    Covariance { of_sample: bool },
    Correlation,
    WeightedAverage,
    SumCount,
    Concatenation,
    SortedArray,
    UniqUpTo,
    MostFrequent,
}

/// What a name says without its suffixes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stem {
    Plain(AggregateKind),
    /// A count of distinct values that may estimate. `uniqCombined` takes a precision, which changes nothing here, and
    /// gives NULL for no rows of a Nullable.
    Uniq {
        is_combined: bool,
    },
    UniqExact,
    /// As `quantile`, but it never estimates.
    InclusiveQuantile {
        several: bool,
    },
    Formula(Formula),
}

/// What a function takes its values from.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Over {
    Rows,
    /// -Array: the elements of each row's array.
    Elements,
    /// -Map: the values of each row's map, with a result for each key.
    Entries {
        /// Whether the map was made of a call's two arrays. Such a call has no NULL results, and no sums of zero.
        are_two_arrays: bool,
    },
}

/// What -OrNull and -OrDefault give for no rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ForNoRows {
    Null,
    Default,
}

const fn quantile(exact: bool, several: bool) -> Stem {
    Stem::Plain(AggregateKind::Quantile { exact, several })
}

const fn weighted(method: WeightedMethod, has_weights: bool, several: bool) -> Stem {
    Stem::Plain(AggregateKind::WeightedQuantile { method, has_weights, several })
}

/// Each name, and whether its letter case is free.
const FUNCTIONS: &[(&str, bool, Stem)] = &[
    ("count", true, Stem::Plain(AggregateKind::Count)),
    ("sum", true, Stem::Plain(AggregateKind::Sum)),
    ("avg", true, Stem::Plain(AggregateKind::Avg)),
    ("min", true, Stem::Plain(AggregateKind::Min)),
    ("max", true, Stem::Plain(AggregateKind::Max)),
    ("any", false, Stem::Plain(AggregateKind::Any)),
    ("any_value", true, Stem::Plain(AggregateKind::Any)),
    ("first_value", true, Stem::Plain(AggregateKind::Any)),
    ("anyLast", false, Stem::Plain(AggregateKind::AnyLast)),
    ("last_value", true, Stem::Plain(AggregateKind::AnyLast)),
    ("argMin", false, Stem::Plain(AggregateKind::ArgMin)),
    ("argMax", false, Stem::Plain(AggregateKind::ArgMax)),
    ("groupArray", false, Stem::Plain(AggregateKind::GroupArray)),
    ("array_agg", true, Stem::Plain(AggregateKind::GroupArray)),
    ("groupUniqArray", false, Stem::Plain(AggregateKind::GroupUniqArray)),
    ("topK", false, Stem::Plain(AggregateKind::TopK)),
    ("histogram", false, Stem::Plain(AggregateKind::Histogram)),
    ("anyHeavy", false, Stem::Formula(Formula::MostFrequent)),
    ("uniqUpTo", false, Stem::Formula(Formula::UniqUpTo)),
    ("uniq", false, Stem::Uniq { is_combined: false }),
    ("uniqHLL12", false, Stem::Uniq { is_combined: false }),
    ("uniqTheta", false, Stem::Uniq { is_combined: false }),
    ("uniqCombined", false, Stem::Uniq { is_combined: true }),
    ("uniqCombined64", false, Stem::Uniq { is_combined: true }),
    ("uniqExact", false, Stem::UniqExact),
    ("varPop", false, Stem::Formula(Formula::Variance { of_sample: false })),
    ("var_pop", true, Stem::Formula(Formula::Variance { of_sample: false })),
    ("varSamp", false, Stem::Formula(Formula::Variance { of_sample: true })),
    ("var_samp", true, Stem::Formula(Formula::Variance { of_sample: true })),
    ("stddevPop", false, Stem::Formula(Formula::Deviation { of_sample: false })),
    ("stddev_pop", true, Stem::Formula(Formula::Deviation { of_sample: false })),
    ("std", true, Stem::Formula(Formula::Deviation { of_sample: false })),
    ("stddevSamp", false, Stem::Formula(Formula::Deviation { of_sample: true })),
    ("stddev_samp", true, Stem::Formula(Formula::Deviation { of_sample: true })),
    ("covarPop", false, Stem::Formula(Formula::Covariance { of_sample: false })),
    ("covar_pop", true, Stem::Formula(Formula::Covariance { of_sample: false })),
    ("covarSamp", false, Stem::Formula(Formula::Covariance { of_sample: true })),
    ("covar_samp", true, Stem::Formula(Formula::Covariance { of_sample: true })),
    ("corr", true, Stem::Formula(Formula::Correlation)),
    ("avgWeighted", false, Stem::Formula(Formula::WeightedAverage)),
    ("sumCount", false, Stem::Formula(Formula::SumCount)),
    ("groupConcat", false, Stem::Formula(Formula::Concatenation)),
    ("group_concat", true, Stem::Formula(Formula::Concatenation)),
    ("groupArraySorted", false, Stem::Formula(Formula::SortedArray)),
];

/// Gives each method its three names.
macro_rules! quantiles {
    ($($method:literal => |$several:ident| $stem:expr,)*) => {
        &[$(
            (concat!("quantile", $method), false, { let $several = false; $stem }),
            (concat!("median", $method), false, { let $several = false; $stem }),
            (concat!("quantiles", $method), false, { let $several = true; $stem }),
        )*]
    };
}

const QUANTILES: &[(&str, bool, Stem)] = quantiles! {
    "" => |several| quantile(false, several),
    "Exact" => |several| quantile(true, several),
    "ExactHigh" => |several| quantile(true, several),
    "ExactInclusive" => |several| Stem::InclusiveQuantile { several },
    "ExactWeighted" => |several| weighted(WeightedMethod::Exact, true, several),
    "Timing" => |several| weighted(WeightedMethod::Timing, false, several),
    "TimingWeighted" => |several| weighted(WeightedMethod::Timing, true, several),
    "TDigest" => |several| weighted(WeightedMethod::Digest, false, several),
    "TDigestWeighted" => |several| weighted(WeightedMethod::Digest, true, several),
};

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().chain(QUANTILES).map(|(name, ..)| *name)
}

fn find_stem(name: &str) -> Option<Stem> {
    let is_named = |known: &str, any_case: bool| known == name || (any_case && known.eq_ignore_ascii_case(name));
    FUNCTIONS.iter().chain(QUANTILES).find(|(known, any_case, _)| is_named(known, *any_case)).map(|(.., stem)| *stem)
}

/// What a name such as `sumDistinctIf` says.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct AggregateName {
    pub(super) stem: Stem,
    pub(super) distinct: bool,
    pub(super) over: Over,
    pub(super) for_no_rows: Option<ForNoRows>,
    pub(super) conditional: bool,
}

impl AggregateName {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let mut parsed = Self::plain(AggregateKind::Null);
        let mut rest = name;
        loop {
            if let Some(stem) = find_stem(rest) {
                return Some(Self { stem, ..parsed });
            }
            let suffixes = ["Distinct", "If", "OrNull", "OrDefault", "Array", "Map"];
            let suffix = suffixes.into_iter().find(|suffix| rest.ends_with(suffix))?;
            rest = &rest[..rest.len() - suffix.len()];
            // Before Array or Map, a suffix would apply to each element, which is another function.
            let is_of_rows = parsed.over == Over::Rows;
            match suffix {
                "Distinct" if !parsed.distinct => parsed.distinct = true,
                "If" if is_of_rows && !parsed.conditional => parsed.conditional = true,
                "OrNull" if is_of_rows && parsed.for_no_rows.is_none() => parsed.for_no_rows = Some(ForNoRows::Null),
                "OrDefault" if is_of_rows && parsed.for_no_rows.is_none() => {
                    parsed.for_no_rows = Some(ForNoRows::Default);
                }
                "Array" if is_of_rows && !parsed.distinct => parsed.over = Over::Elements,
                "Map" if is_of_rows && !parsed.distinct => parsed.over = Over::Entries { are_two_arrays: false },
                _ => return None,
            }
        }
    }

    pub(super) fn plain(kind: AggregateKind) -> Self {
        Self { stem: Stem::Plain(kind), distinct: false, over: Over::Rows, for_no_rows: None, conditional: false }
    }
}
