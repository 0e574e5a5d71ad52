//! What each node does with its share of a table.

use std::sync::Arc;

use arrow::array::LargeBinaryArray;
use grainlog_engine::Snapshot;
use grainlog_types::{Block, Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use crate::execute::aggregate::Aggregator;
use crate::execute::sort::SortOrder;
use crate::execute::streaming::page_of;
use crate::execute::{Blocks, Executor, Resources, blocks_from, node};
use crate::expr::Expr;
use crate::plan::{FullTableName, Paging, Plan, Scan, SortKey, Tables};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Work {
    /// Gives the states of the first grouping, in no order.
    Groups { scan: Scan, aggregator: Aggregator },
    /// Gives `wanted`, and then a key by which all shares' rows merge into the order that one node would give. With
    /// `sort`, rows after its number may be left out.
    Rows { scan: Scan, sort: Option<(Vec<SortKey>, Option<u64>)>, wanted: Vec<Expr> },
}

impl Work {
    /// The work of a plan's top step, if nodes could share it. It wants no columns yet.
    ///
    /// A scan with a limit is never shared. It mostly ends early, and a top-K search is quick through its one threshold.
    pub(super) fn of(plan: &Plan) -> Option<Self> {
        let whole = |plan: &Plan| {
            if let Plan::Scan(scan) = plan { Some(&**scan).filter(|it| it.can_group()).cloned() } else { None }
        };
        match plan {
            Plan::Scan(_) => Some(Self::Rows { scan: whole(plan)?, sort: None, wanted: Vec::new() }),
            Plan::Sort { input, keys, top } => {
                Some(Self::Rows { scan: whole(input)?, sort: Some((keys.clone(), *top)), wanted: Vec::new() })
            }
            Plan::Aggregate(aggregation) => Self::of_groups(&aggregation.input, &Aggregator::of_all(aggregation)),
            _ => None,
        }
    }

    pub(super) fn of_groups(input: &Plan, aggregator: &Aggregator) -> Option<Self> {
        let Plan::Scan(scan) = input else { return None };
        let is_shared = scan.can_group() && aggregator.can_be_shared(scan);
        is_shared.then(|| Self::Groups { scan: (**scan).clone(), aggregator: aggregator.clone() })
    }

    pub(crate) fn scan(&self) -> &Scan {
        let (Self::Groups { scan, .. } | Self::Rows { scan, .. }) = self;
        scan
    }

    /// Only then does a share give the same rows when it is read again.
    pub(super) fn is_deterministic(&self) -> bool {
        let Self::Rows { scan, sort, .. } = self else { return true };
        scan.is_deterministic() && sort.iter().flat_map(|(keys, _)| keys).all(|key| key.expr.is_deterministic())
    }

    /// Whether rows that the indexes show to match are work that is worth sharing. If they are only counted they cost
    /// nothing, and to send them as they are costs more than to read them here.
    pub(super) fn gains_from_sure_rows(&self) -> bool {
        match self {
            Self::Groups { aggregator, .. } => !aggregator.only_counts_rows(),
            Self::Rows { scan, sort, .. } => sort.is_some() || !scan.is_plain(),
        }
    }

    pub(super) fn stages(&self, nodes: &[String]) -> Vec<String> {
        let (each, last) = match self {
            Self::Groups { .. } => ("scan and group", "merge the partial groups"),
            Self::Rows { .. } if self.gains_from_sure_rows() => ("scan and sort", "merge the sorted rows"),
            Self::Rows { .. } => ("scan", "merge the rows in their stored order"),
        };
        vec![
            format!("Stage 1, on {} nodes ({}): {each} a share of the runs", nodes.len(), nodes.join(", ")),
            format!("Stage 2, on {}: {last}", nodes[0]),
        ]
    }

    /// What follows the first `given` rows of a share. Groups come in no order, so their step must start again.
    pub(super) fn resumed(&self, run: impl FnOnce() -> Result<Blocks>, given: u64) -> Result<Blocks> {
        if given > 0 && matches!(self, Self::Groups { .. }) {
            return Err(Error::new(
                ErrorCode::AllConnectionTriesFailed,
                "A node failed while it was sending its groups",
            ));
        }
        Ok(page_of(run()?, Paging { offset: given, limit: None }))
    }

    pub(crate) fn run(self, share: Snapshot, resources: Resources, threads: usize) -> Result<Blocks> {
        let tables = OneTable(share);
        let executor = Executor::new(&tables, resources, threads);
        match self {
            Self::Groups { scan, aggregator } => Ok(node::pull(&executor.partial_groups(scan, Arc::new(aggregator))?)),
            Self::Rows { scan, sort: None, wanted } if scan.is_plain() => {
                let mut reader = executor.open(scan)?.read(&wanted, &executor.resources.progress)?;
                Ok(blocks_from(move || {
                    let Some(mut block) = reader.next().transpose()? else { return Ok(None) };
                    let keys = std::iter::repeat_n(reader.place().to_be_bytes(), block.rows);
                    block.columns.push(Arc::new(LargeBinaryArray::from_iter_values(keys)));
                    Ok(Some(block))
                }))
            }
            Self::Rows { scan, sort, mut wanted } => {
                let keys = sort.as_ref().map_or_else(|| scan.order(), |(keys, _)| keys.clone());
                let (order, width) = (SortOrder::new(keys, Some(scan.row_identity())), wanted.len());
                wanted.extend(order.keys());
                let mut plan = Plan::Scan(Box::new(scan));
                let limit = sort.as_ref().and_then(|(_, top)| *top);
                if let Some((keys, top)) = sort {
                    plan = Plan::Sort { input: Box::new(plan), keys, top };
                }
                let blocks = page_of(executor.run_plan(plan, wanted)?, Paging { offset: 0, limit });
                Ok(Box::new(blocks.map(move |block| order.with_encoded_keys(block?, width))))
            }
        }
    }
}

struct OneTable(Snapshot);

impl Tables for OneTable {
    fn snapshot(&self, _name: &FullTableName) -> Result<Snapshot> {
        Ok(self.0.clone())
    }

    fn system_rows(&self, table: &str, _about: Option<&str>) -> Result<Block> {
        Err(Error::new(ErrorCode::LogicalError, format!("A share of a query reads system.{table}")))
    }
}
