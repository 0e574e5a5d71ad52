//! ROLLUP, CUBE and GROUPING SETS: one grouping for each set of keys, and all of their rows together.

use grainlog_types::{ColumnType, Field, Result};

use super::Binder;
use crate::error::bad_arguments;
use crate::expr::Expr;
use crate::plan::{Aggregation, Paging, Plan};
use crate::syntax::ast::Grouping;

/// Each set reads the rows anew.
const MAX_SETS: usize = 256;

/// The sets that a grouping makes of its keys, if it is one that makes sets.
pub(super) fn key_sets(grouping: &Grouping, keys: &[Vec<Expr>]) -> Result<Option<Vec<Vec<Expr>>>> {
    let too_many = || bad_arguments(format!("A GROUP BY may make {MAX_SETS} sets of keys"));
    // With a constant for a key, no rows make no total.
    let set = |is_in: &dyn Fn(usize) -> bool| {
        (0..keys.len()).filter(|at| is_in(*at)).flat_map(|at| keys[at].clone()).chain([Expr::zero()]).collect()
    };
    let mut start = 0;
    let sets: Vec<_> = match grouping {
        Grouping::Plain => return Ok(None),
        Grouping::Rollup => (0..=keys.len()).rev().map(|kept| set(&|at| at < kept)).collect(),
        Grouping::Cube if keys.len() > MAX_SETS.ilog2() as usize => return Err(too_many()),
        Grouping::Cube => {
            (0..1 << keys.len()).map(|left_out| set(&|at| left_out >> (keys.len() - 1 - at) & 1 == 0)).collect()
        }
        Grouping::Sets(sizes) => Vec::from_iter(sizes.iter().map(|size| {
            start += size;
            keys[start - size..start].concat()
        })),
    };
    if sets.is_empty() || sets.len() > MAX_SETS { Err(too_many()) } else { Ok(Some(sets)) }
}

impl Binder<'_> {
    /// The rows of all sets, and the columns that hold the keys, the aggregates and the calls of `grouping`.
    ///
    /// A key that a set leaves out has its type's default there.
    pub(super) fn grouping_sets(
        &mut self,
        whole: &Aggregation,
        sets: &[Vec<Expr>],
        grouping_calls: &[Vec<Expr>],
    ) -> Result<(Plan, [Vec<Expr>; 3])> {
        let Aggregation { input, keys, aggregates } = whole;
        if let Some(other) = grouping_calls.iter().flatten().find(|key| !sets.iter().any(|set| set.contains(key))) {
            return Err(bad_arguments(format!("grouping takes keys of the GROUP BY, and {other} is none")));
        }
        let results = aggregates.items.iter().zip(&aggregates.names).enumerate();
        let results = results.map(|(at, (it, name))| Expr::column(aggregates.source.slot(at), name, it.ty.clone()));
        let (results, mut branches) = (Vec::from_iter(results), Vec::new());
        for set in sets {
            let own = self.group_keys(set);
            let key_values = keys.items.iter().map(|key| match own.items.iter().position(|known| known == key) {
                Some(position) => own.column(position),
                None => Expr::constant(key.ty().defaults(1), key.ty().clone()),
            });
            let mut columns: Vec<_> = key_values.chain(results.clone()).collect();
            for call in grouping_calls {
                let left_out = call.iter().fold(0, |bits, key| bits << 1 | u64::from(!set.contains(key)));
                columns.push(Expr::unsigned(left_out).cast(&ColumnType::UInt64)?);
            }
            let aggregation = Aggregation { input: input.clone(), keys: own, aggregates: aggregates.clone() };
            branches.push((Plan::Aggregate(Box::new(aggregation)), columns));
        }
        let fields = Vec::from_iter(branches[0].1.iter().map(|it| Field::new(it.to_string(), it.ty().clone())));
        let (source, outputs) = self.new_outputs(fields);
        let mut columns = outputs.into_iter().map(|output| output.expr);
        let columns =
            [keys.items.len(), results.len(), grouping_calls.len()].map(|n| columns.by_ref().take(n).collect());
        // The branches scan under one name, so a join's keys for one would prune them all. Nothing passes a limit.
        Ok((Plan::Union { source, branches }.limit(Paging::first(u64::MAX)), columns))
    }
}
