//! Runs a whole query: first its subqueries, and then its own plan with their results in place.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use grainlog_engine::MemoryBudget;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::trace::{Step, milliseconds};
use super::{Blocks, Executor};
use crate::block_size::bytes_of;
use crate::expr::{DeferredId, DeferredValue, Expr, comma_separated};
use crate::plan::{Deferred, FullTableName, Plan, QueryPlan};

/// IN's members are copied into a hash set, and into a sorted list for the indexes.
const COPIES_OF_A_MEMBER: usize = 6;

/// What EXPLAIN does with a plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Explain {
    /// It runs only the subqueries, as the indexes need their results.
    Steps,
    /// It runs all of it, and measures each step.
    Analyze,
}

impl Executor<'_> {
    /// The subqueries run within this call, and the rest as the blocks are pulled.
    pub(crate) fn run(&self, query: QueryPlan, now: SystemTime) -> Result<Blocks> {
        let QueryPlan { deferred, mut plan, mut outputs, .. } = query;
        let mut values = Vec::with_capacity(deferred.len());
        for value in deferred {
            values.push(self.evaluate(value, &values, now)?);
        }
        take_values(&mut plan, &mut outputs, &values)?;
        self.run_plan(plan, outputs)
    }

    /// `earlier` has the values that this one may use.
    pub(crate) fn evaluate(
        &self,
        value: Deferred,
        earlier: &[DeferredValue],
        now: SystemTime,
    ) -> Result<DeferredValue> {
        let run = |mut plan: Box<Plan>, output: Expr| {
            let mut outputs = vec![output];
            take_values(&mut plan, &mut outputs, earlier)?;
            self.run_plan(*plan, outputs)
        };
        let (ty, copies, blocks) = match value {
            Deferred::Clock(clock) => return Ok(vec![clock.at(now)]),
            Deferred::Scalar(plan, output) => (Some(output.ty().clone().nullable()), 1, run(plan, output)?),
            Deferred::Set(plan, output) => (None, COPIES_OF_A_MEMBER, run(plan, output)?),
        };
        let mut columns = Vec::new();
        for block in blocks {
            let mut block = block?;
            self.resources.memory.hold(copies * bytes_of(&block))?;
            columns.append(&mut block.columns);
        }
        match ty {
            Some(ty) => only_row(columns, &ty),
            None => Ok(columns),
        }
    }

    /// A line for each step, with the subqueries after the query itself.
    pub(crate) fn explain(&self, query: QueryPlan, explain: Explain, now: SystemTime) -> Result<Vec<String>> {
        let QueryPlan { deferred, mut plan, mut outputs, .. } = query;
        let mut total = Duration::ZERO;
        let (mut values, mut subqueries) = (Vec::new(), Vec::new());
        for value in deferred {
            let (Deferred::Scalar(plan, output) | Deferred::Set(plan, output)) = &value else {
                values.push(self.evaluate(value, &values, now)?);
                continue;
            };
            let (mut plan, mut outputs) = ((**plan).clone(), vec![output.clone()]);
            take_values(&mut plan, &mut outputs, &values)?;
            subqueries.push(format!("Output of {}: {}", DeferredId(values.len()), outputs[0]));
            let evaluate = |executor: &Executor<'_>| executor.evaluate(value, &values, now);
            let found = match explain {
                Explain::Steps => self.describe(plan, &mut subqueries).and_then(|()| evaluate(self))?,
                Explain::Analyze => self.measure(&mut subqueries, &mut total, evaluate)?,
            };
            values.push(found);
        }
        take_values(&mut plan, &mut outputs, &values)?;
        let mut lines = vec![format!("Output: {}", comma_separated(&outputs))];
        match explain {
            Explain::Steps => self.describe(plan, &mut lines)?,
            Explain::Analyze => {
                self.measure(&mut lines, &mut total, |executor| {
                    executor.run_plan(plan, outputs)?.try_for_each(|it| it.map(drop))
                })?;
                subqueries.push(format!("Total: {}", milliseconds(total.as_nanos() as u64)));
            }
        }
        lines.append(&mut subqueries);
        Ok(lines)
    }

    /// For each table that the query reads: its parts, rows and granules that the indexes leave.
    pub(crate) fn estimate(&self, query: QueryPlan, now: SystemTime) -> Result<Vec<(FullTableName, [u64; 3])>> {
        let (QueryPlan { deferred, mut plan, .. }, mut values) = (query, Vec::new());
        for value in deferred {
            values.push(self.evaluate(value, &values, now)?);
        }
        plan.take_values(&values)?;
        let (mut tables, mut open) = (Vec::<(FullTableName, [u64; 3])>::new(), vec![&mut plan]);
        while let Some(step) = open.pop() {
            let Plan::Scan(scan) = step else {
                open.extend(step.inputs_mut().into_iter().rev());
                continue;
            };
            let counts = self.open((**scan).clone())?.estimate()?;
            match tables.iter_mut().find(|(table, _)| *table == scan.table) {
                Some((_, totals)) => totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count),
                None => tables.push((scan.table.clone(), counts)),
            }
        }
        Ok(tables)
    }

    fn describe(&self, mut plan: Plan, lines: &mut Vec<String>) -> Result<()> {
        plan.order_joins(self.tables)?;
        plan.describe(1, (self.tables, &|step| self.stages_of(step)), lines)
    }

    fn measure<T>(
        &self,
        lines: &mut Vec<String>,
        total: &mut Duration,
        run: impl FnOnce(&Executor<'_>) -> Result<T>,
    ) -> Result<T> {
        let (root, started) = (Arc::<Step>::default(), Instant::now());
        let result = run(&Executor { trace: Some(root.clone()), ..self.clone() })?;
        *total += started.elapsed();
        root.describe_inputs(1, &self.resources.progress, lines).map(|()| result)
    }
}

fn take_values(plan: &mut Plan, outputs: &mut [Expr], values: &[DeferredValue]) -> Result<()> {
    for output in outputs {
        *output = output.with_values(values)?;
    }
    plan.take_values(values)
}

fn only_row(columns: DeferredValue, ty: &ColumnType) -> Result<DeferredValue> {
    let wrong =
        |what: &str| Error::new(ErrorCode::IncorrectResultOfScalarSubquery, format!("A scalar subquery {what}"));
    match &columns[..] {
        [] if ty.is_nullable() => Ok(vec![ty.defaults(1)]),
        [] => Err(wrong(&format!("returned no row, and its type {ty} cannot be NULL"))),
        [column] if column.len() == 1 => Ok(columns),
        _ => Err(wrong("returned more than one row")),
    }
}
