//! Several counts and sums that all hang on one column of few values, such as a log's level.
//!
//! The scan counts the rows of each value within each group. Each expression is then evaluated once for each of those
//! counts, and not once for each row.

use grainlog_types::{ColumnType, Result};

use super::{Aggregation, Columns, Plan, Tables};
use crate::aggregate::{Aggregate, is_scan_key};
use crate::expr::{Expr, SourceId};

/// The groups multiply by as many.
const MAX_VALUES: u64 = 256;
/// For one expression, evaluating it within the scan costs no more.
const MIN_EXPRESSIONS: usize = 2;

impl Aggregation {
    /// The same groups, from such counts if that is quicker. `sources` are two that nothing else uses.
    pub(crate) fn over_tallies(self, sources: [SourceId; 2], tables: &dyn Tables) -> Result<Self> {
        let Some(column) = self.tallied_column(tables)? else { return Ok(self) };
        let (mut keys, mut counts) = (Columns::new(sources[0]), Columns::new(sources[1]));
        let outer_keys = self.keys.items.iter().map(|key| keys.add_expr(key.clone())).collect();
        let value = keys.add_expr(column.clone());
        let rows = counts.add(Aggregate::count_rows(), "count()".to_owned(), ColumnType::UInt64);
        let on_value = |input: &Expr| input.rewrite(&mut |node| Ok((*node == column).then(|| value.clone())));
        let weighted = self.aggregates.items.iter().map(|aggregate| aggregate.weighted(on_value, &rows));
        let aggregates = Columns { items: weighted.collect::<Result<_>>()?, ..self.aggregates };
        let input = Plan::Aggregate(Box::new(Self { input: self.input, keys, aggregates: counts }));
        Ok(Self { input, keys: Columns { items: outer_keys, ..self.keys }, aggregates })
    }

    fn tallied_column(&self, tables: &dyn Tables) -> Result<Option<Expr>> {
        let Plan::Scan(scan) = &self.input else { return Ok(None) };
        let aggregates = &self.aggregates.items;
        let inputs = || aggregates.iter().flat_map(|aggregate| &aggregate.inputs);
        let Some(column) = inputs().find_map(|input| input.find_column(|_| true)) else { return Ok(None) };
        let reads_another = |input: &Expr| input.find(&mut |node| node.as_slot().is_some() && node != column).is_some();
        let is_suited = scan.can_group()
            && self.keys.items.iter().chain([column]).all(is_scan_key)
            && aggregates.iter().all(Aggregate::can_be_weighted)
            && inputs().filter(|input| input.as_call().is_some()).count() >= MIN_EXPRESSIONS
            && !inputs().any(reads_another);
        let has_few_values = || -> Result<bool> {
            let Some(id) = scan.stored_column(column).filter(|_| scan.shows_all_rows()) else { return Ok(false) };
            Ok(scan.snapshot(tables)?.estimate_distinct(id)? <= MAX_VALUES)
        };
        Ok((is_suited && has_few_values()?).then(|| column.clone()))
    }
}
