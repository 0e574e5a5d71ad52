//! How many rows have each value of a field.
//!
//! A wide table has thousands of keys with a few rows each. A query for each would take longer than its answer, so the
//! values of many such keys are fetched together, and counted here.

use arrow::array::{ArrayRef, AsArray};
use foldhash::HashMap;
use grainlog_types::lexer::quote_string;
use grainlog_types::text::{Style, ValueWriter};
use grainlog_types::{ColumnType, Result};

use super::comparison::{Comparison, Span};
use super::fields::Field;
use crate::row::count_in;

/// A query counts or lists the values of so many fields at once.
pub(super) const FIELDS_IN_A_QUERY: usize = 250;
/// Counting so many values takes about as long as the few queries that it spares.
pub(super) const MAX_LISTED_VALUES: u64 = 8192;

/// The matches of a search in a span.
pub(super) struct Population {
    pub(super) search: String,
    /// FROM and WHERE.
    pub(super) matches: String,
    pub(super) rows: u64,
}

/// One field's values in a population.
pub(super) enum Census<'a> {
    /// Each question is a query.
    Asked(&'a Field, &'a Population),
    /// All of them, with their rows.
    Listed(Vec<(String, u64)>),
}

impl Population {
    pub(super) fn new(comparison: &mut Comparison<'_>, search: &str, span: Span) -> Result<Self> {
        let (matches, rows) = (comparison.matches(search, span)?, comparison.count(search, span)?);
        Ok(Self { search: search.to_owned(), matches, rows })
    }

    /// How many of its rows have each field.
    pub(super) fn count_holders(&self, comparison: &mut Comparison<'_>, fields: &[&Field]) -> Result<Vec<u64>> {
        let sums: Vec<_> = fields.iter().filter_map(|field| Some(field.sparse.as_ref()?.count.as_str())).collect();
        let mut counts = Vec::new();
        for sums in sums.chunks(FIELDS_IN_A_QUERY) {
            counts.extend(comparison.counts(&format!("SELECT {} {}", sums.join(", "), self.matches))?);
        }
        let mut counts = counts.into_iter();
        Ok(fields.iter().map(|field| field.sparse.as_ref().and_then(|_| counts.next()).unwrap_or(self.rows)).collect())
    }

    /// A census of each field. Those that are flagged are listed, in one query.
    pub(super) fn censuses<'a>(
        &'a self,
        comparison: &mut Comparison<'_>,
        fields: &[(&'a Field, bool)],
    ) -> Result<Vec<Census<'a>>> {
        let list_of = |&(field, is_listed): &(&'a Field, bool)| field.sparse.as_ref().filter(|_| is_listed);
        let lists: Vec<_> = fields.iter().filter_map(list_of).map(|sparse| sparse.list.as_str()).collect();
        let mut listed = Vec::new();
        if !lists.is_empty() {
            let (columns, blocks) =
                comparison.source.query(&format!("SELECT {} {}", lists.join(", "), self.matches))?;
            for (column, lists) in columns.iter().zip(blocks.iter().filter(|it| it.rows > 0).flat_map(|it| &it.columns))
            {
                if let (ColumnType::Array(ty), Some(lists)) = (&column.ty, lists.as_list_opt::<i32>()) {
                    listed.push(tally(&lists.value(0), ty)?);
                }
            }
        }
        let mut listed = listed.into_iter().map(Census::Listed);
        let census = |field| list_of(field).and_then(|_| listed.next()).unwrap_or(Census::Asked(field.0, self));
        Ok(fields.iter().map(census).collect())
    }
}

fn tally(values: &ArrayRef, ty: &ColumnType) -> Result<Vec<(String, u64)>> {
    let (writer, mut text) = (ValueWriter::new(values, ty, Style::Raw)?, Vec::new());
    let mut counts = HashMap::<String, u64>::default();
    for position in 0..values.len() {
        text.clear();
        writer.write(position, &mut text);
        let text = String::from_utf8_lossy(&text);
        match counts.get_mut(&*text) {
            Some(count) => *count += 1,
            None => drop(counts.insert(text.into_owned(), 1)),
        }
    }
    Ok(Vec::from_iter(counts))
}

impl Census<'_> {
    /// The commonest first.
    pub(super) fn commonest(&self, comparison: &mut Comparison<'_>, limit: usize) -> Result<Vec<(String, u64)>> {
        match self {
            Self::Asked(field, all) => {
                let end = format!("IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {limit}");
                value_counts(comparison, field, &all.matches, &end)
            }
            Self::Listed(values) => {
                let mut ranked = Vec::from_iter(values);
                ranked.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
                Ok(ranked.into_iter().take(limit).cloned().collect())
            }
        }
    }

    /// The rows of at least these values.
    pub(super) fn counts_of(
        &self,
        comparison: &mut Comparison<'_>,
        values: &[(String, u64)],
    ) -> Result<Vec<(String, u64)>> {
        match self {
            _ if values.is_empty() => Ok(Vec::new()),
            Self::Asked(field, all) => {
                let listed = Vec::from_iter(values.iter().map(|(value, _)| quote_string(value))).join(", ");
                value_counts(comparison, field, &all.matches, &format!("IN ({listed}) GROUP BY 1"))
            }
            Self::Listed(values) => Ok(values.clone()),
        }
    }

    /// Of the values that are numbers, about the one that this share of them lies below.
    pub(super) fn quantile(&self, comparison: &mut Comparison<'_>, level: f64) -> Result<Option<f64>> {
        match self {
            Self::Asked(field, all) => {
                let sql = format!("SELECT quantile({level})({}) {}", field.as_number(), all.matches);
                let quantile = comparison.source.text_rows(&sql)?.into_iter().flatten().flatten().next();
                Ok(quantile.and_then(|text| text.parse().ok()))
            }
            Self::Listed(values) => {
                let mut numbers = Vec::from_iter(numbers(values));
                numbers.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
                let mut left = level * numbers.iter().map(|(_, rows)| *rows).sum::<u64>() as f64;
                let reaches = |&(_, rows): &(f64, u64)| {
                    left -= rows as f64;
                    left <= 0.0
                };
                Ok(numbers.into_iter().find(reaches).map(|(number, _)| number))
            }
        }
    }

    /// The rows whose value is a number of at least `bound`.
    pub(super) fn count_from(&self, comparison: &mut Comparison<'_>, bound: f64) -> Result<u64> {
        Ok(match self {
            Self::Asked(field, all) => comparison
                .counts(&format!("SELECT count() {} AND {} >= {bound}", all.matches, field.as_number()))?
                .iter()
                .sum(),
            Self::Listed(values) => numbers(values).filter(|(number, _)| *number >= bound).map(|(_, rows)| rows).sum(),
        })
    }
}

fn numbers(values: &[(String, u64)]) -> impl Iterator<Item = (f64, u64)> {
    values.iter().filter_map(|(value, rows)| Some((value.parse().ok().filter(|it: &f64| !it.is_nan())?, *rows)))
}

/// `end` starts with a test of the field.
fn value_counts(
    comparison: &mut Comparison<'_>,
    field: &Field,
    matches: &str,
    end: &str,
) -> Result<Vec<(String, u64)>> {
    let rows = comparison.source.text_rows(&format!("SELECT {0}, count() {matches} AND {0} {end}", field.sql))?;
    Ok(rows.into_iter().filter_map(|mut row| Some((row.first_mut()?.take()?, count_in(&row, 1)))).collect())
}
