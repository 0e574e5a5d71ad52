//! The groups that are in memory: DataFusion's hash table of keys, and its accumulators.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion_common::Result as DataFusionResult;
use datafusion_expr::{Accumulator, EmitTo, GroupsAccumulator};
use datafusion_physical_expr::aggregate::AggregateFunctionExpr;
use datafusion_physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion_physical_plan::aggregates::order::GroupOrdering;
use grainlog_types::{Block, Result};

use super::integers::DistinctIntegers;
use crate::aggregate::for_many_groups;
use crate::block_encoding::schema_of;
use crate::error::from_datafusion;
use crate::ordering::floats_from_ranks;

/// The columns of a block that an accumulator takes.
#[derive(Clone)]
pub(super) enum Feed {
    Values(usize),
    /// Floats that were made integers, to be keys of an earlier grouping.
    FloatRanks(usize),
    /// What another accumulator of the same function had gathered.
    States(Range<usize>),
}

impl Feed {
    fn columns(&self, block: &Block) -> Result<Vec<ArrayRef>> {
        Ok(match self {
            Self::Values(at) => vec![block.columns[*at].clone()],
            Self::FloatRanks(at) => vec![floats_from_ranks(&block.columns[*at], &DataType::Float64)?],
            Self::States(states) => block.columns[states.clone()].to_vec(),
        })
    }
}

/// What to group by and to total. Its blocks open with the keys.
#[derive(Clone)]
pub(super) struct Grouping {
    keys: Vec<DataType>,
    accumulators: Vec<(Arc<AggregateFunctionExpr>, Feed)>,
    /// Whether it gives states for a later grouping to merge, and not results.
    pub gives_states: bool,
}

impl Grouping {
    pub(super) fn new(keys: Vec<DataType>, accumulators: Vec<(Arc<AggregateFunctionExpr>, Feed)>) -> Self {
        Self { keys, accumulators, gives_states: false }
    }

    pub(super) fn key_count(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn giving_states(&self) -> Self {
        Self { gives_states: true, ..self.clone() }
    }

    /// One that gives the same, from the states that this one would give.
    pub(super) fn merging(&self) -> Result<Self> {
        let (mut merging, mut next) = (self.clone(), self.keys.len());
        for (function, feed) in &mut merging.accumulators {
            let first = next;
            next += function.state_fields().map_err(from_datafusion)?.len();
            *feed = Feed::States(first..next);
        }
        Ok(merging)
    }

    pub(super) fn into_accumulators(self) -> Vec<(Arc<AggregateFunctionExpr>, Feed)> {
        self.accumulators
    }

    pub(super) fn output_types(&self) -> Result<Vec<DataType>> {
        let mut types = self.keys.clone();
        for (function, _) in &self.accumulators {
            let fields = if self.gives_states { function.state_fields() } else { Ok(vec![function.field()]) };
            types.extend(fields.map_err(from_datafusion)?.iter().map(|field| field.data_type().clone()));
        }
        Ok(types)
    }
}

pub(super) enum Groups {
    Integers(DistinctIntegers),
    /// With no keys there is one group, and its accumulators can total a whole column at once.
    One(Vec<Box<dyn Accumulator>>),
    Many {
        keys: Box<dyn GroupValues>,
        accumulators: Vec<Box<dyn GroupsAccumulator>>,
        group_of_row: Vec<usize>,
    },
}

impl Groups {
    pub(super) fn new(grouping: &Grouping) -> Result<Self> {
        let functions = grouping.accumulators.iter().map(|(function, _)| function.clone());
        let groups = || {
            Ok(match &grouping.keys[..] {
                [] => {
                    Self::One(functions.map(|function| function.create_accumulator()).collect::<DataFusionResult<_>>()?)
                }
                [key] if key.is_integer() && grouping.accumulators.is_empty() => {
                    Self::Integers(DistinctIntegers::new(key.clone()))
                }
                keys => Self::Many {
                    keys: new_group_values(schema_of(keys.to_vec()), &GroupOrdering::None)?,
                    accumulators: functions.map(for_many_groups).collect::<DataFusionResult<_>>()?,
                    group_of_row: Vec::new(),
                },
            })
        };
        groups().map_err(from_datafusion)
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Integers(keys) => keys.len(),
            Self::One(_) => 1,
            Self::Many { keys, .. } => keys.len(),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Integers(keys) => keys.bytes(),
            Self::One(accumulators) => accumulators.iter().map(|it| it.size()).sum(),
            Self::Many { keys, accumulators, .. } => {
                keys.size() + accumulators.iter().map(|it| it.size()).sum::<usize>()
            }
        }
    }

    pub(super) fn add(&mut self, grouping: &Grouping, block: &Block) -> Result<()> {
        let feeds = grouping.accumulators.iter().map(|(_, feed)| Ok((feed, feed.columns(block)?)));
        let feeds = feeds.collect::<Result<Vec<_>>>()?;
        let added = match self {
            Self::Integers(keys) => return keys.add(&block.columns[0]),
            Self::One(accumulators) => {
                accumulators.iter_mut().zip(feeds).try_for_each(|(it, (feed, columns))| match feed {
                    Feed::Values(_) | Feed::FloatRanks(_) => it.update_batch(&columns),
                    Feed::States(_) => it.merge_batch(&columns),
                })
            }
            Self::Many { keys, accumulators, group_of_row } => {
                keys.intern(&block.columns[..grouping.keys.len()], group_of_row).map_err(from_datafusion)?;
                accumulators.iter_mut().zip(feeds).try_for_each(|(it, (feed, columns))| match feed {
                    Feed::Values(_) | Feed::FloatRanks(_) => it.update_batch(&columns, group_of_row, None, keys.len()),
                    Feed::States(_) => it.merge_batch(&columns, group_of_row, keys.len()),
                })
            }
        };
        added.map_err(from_datafusion)
    }

    /// A row for each group: its keys, and then each accumulator's state or result.
    pub(super) fn into_block(self, as_states: bool) -> Result<Block> {
        let rows = self.len();
        let columns = match self {
            _ if rows == 0 => Ok(Vec::new()),
            Self::Integers(keys) => Ok(vec![keys.into_column()?]),
            Self::One(accumulators) => only_row(accumulators, as_states),
            Self::Many { keys, accumulators, .. } => all_rows(keys, accumulators, as_states),
        };
        Ok(Block { columns: columns.map_err(from_datafusion)?, rows })
    }
}

fn only_row(accumulators: Vec<Box<dyn Accumulator>>, as_states: bool) -> DataFusionResult<Vec<ArrayRef>> {
    let mut values = Vec::new();
    for mut accumulator in accumulators {
        values.extend(if as_states { accumulator.state()? } else { vec![accumulator.evaluate()?] });
    }
    values.iter().map(|value| value.to_array()).collect()
}

fn all_rows(
    mut keys: Box<dyn GroupValues>,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    as_states: bool,
) -> DataFusionResult<Vec<ArrayRef>> {
    let mut columns = keys.emit(EmitTo::All)?;
    for mut it in accumulators {
        columns.extend(if as_states { it.state(EmitTo::All)? } else { vec![it.evaluate(EmitTo::All)?] });
    }
    Ok(columns)
}
