//! Steps that several nodes share. Each reads its [share](Share) of one table's runs, and this node puts their blocks
//! together: it merges partial groups, or sorted streams.
//!
//! This node holds the snapshot, so it can read any share itself. It does so for a node that fails, whatever the cause,
//! and an error that is the query's own then comes again here.

mod work;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, SchemaRef};
use futures::StreamExt;
use grainlog_engine::{ReadCounts, Share, Snapshot, run_beside_pool, without_holding_the_pool};
use grainlog_types::{Block, Error, ErrorCode, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub(crate) use self::work::Work;
use super::aggregate::Aggregator;
use super::node::{Node, iterate, node, types_of};
use super::sort::merge_keyed;
use super::{Blocks, Executor, Resources, blocks_from, or_error};
use crate::block_encoding::{from_batch, schema_of, to_batch};
use crate::cluster::{decode_message, encode_message};
use crate::expr::Expr;
use crate::plan::Plan;
use crate::{Cluster, ShareStream, User};

/// What a query needs to spread its steps.
pub(crate) struct Spreading {
    pub cluster: Arc<dyn Cluster>,
    /// A step with fewer rows to read stays here.
    pub min_rows: u64,
    pub origin: Origin,
    /// The other nodes that have done a share.
    pub helpers: Arc<Mutex<BTreeSet<String>>>,
}

/// Whose query a share is part of.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub user: User,
    pub id: String,
    pub text: String,
    pub max_memory_usage: u64,
}

/// What each of the other nodes is sent.
#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    pub origin: Origin,
    pub work: Work,
    /// The ids of the snapshot's parts.
    pub parts: Vec<u128>,
    pub nodes: Vec<String>,
}

impl Executor<'_> {
    /// The nodes that would share the work, this one first. `None` if it is better done here.
    fn nodes_for(&self, work: &Work) -> Result<Option<Vec<String>>> {
        let Some(spreading) = &self.spreading else { return Ok(None) };
        let nodes = Vec::from_iter(spreading.cluster.nodes().into_iter().map(|node| node.address));
        let scan = self.open(work.scan().clone())?;
        // A join's keys come later, and may leave next to nothing to read.
        let is_worth_it = nodes.len() > 1
            && scan.join_filters.is_empty()
            && work.is_deterministic()
            && scan.has_rows_to_read(spreading.min_rows, work.gains_from_sure_rows(), &self.resources.progress)?;
        Ok(is_worth_it.then_some(nodes))
    }

    /// For EXPLAIN: the stages of a plan's top step, if it would spread.
    pub(super) fn stages_of(&self, plan: &Plan) -> Result<Vec<String>> {
        let Some(work) = self.spreading.as_ref().and_then(|_| Work::of(plan)) else { return Ok(Vec::new()) };
        Ok(self.nodes_for(&work)?.map(|nodes| work.stages(&nodes)).unwrap_or_default())
    }

    /// A step that gives a scan's rows, or a sort's, in the order that they would have on one node.
    pub(super) fn spread_rows(&self, plan: &Plan, wanted: &[Expr]) -> Result<Option<Node>> {
        let may_spread = self.spreading.is_some() && matches!(plan, Plan::Scan(_) | Plan::Sort { .. });
        let Some(Work::Rows { scan, sort, .. }) = may_spread.then(|| Work::of(plan)).flatten() else { return Ok(None) };
        let top = sort.as_ref().and_then(|(_, top)| *top).map_or(usize::MAX, |top| top as usize);
        let (work, width) = (Work::Rows { scan, sort, wanted: wanted.to_vec() }, wanted.len());
        let mut keyed = types_of(wanted);
        keyed.push(DataType::LargeBinary);
        let Some(shares) = self.shares(work, keyed)? else { return Ok(None) };
        Ok(Some(node("MergeShares", types_of(wanted), 1, Vec::new(), move |_, _| {
            let all = shares
                .start()
                .map(|all| if top == usize::MAX { all } else { all.into_iter().map(one_ahead).collect() });
            let mut rows = or_error(all.map(|all| merge_keyed(all, top, &shares.resources)));
            let without_keys = move || {
                let block = without_holding_the_pool(|| rows.next().transpose())?;
                Ok(block.map(|block| Block { columns: block.columns[..width].to_vec(), ..block }))
            };
            iterate(blocks_from(without_keys), &shares.resources)
        })))
    }

    /// A step that gives all shares' partial groups.
    pub(super) fn spread_groups(&self, input: &Plan, aggregator: &Aggregator) -> Result<Option<Node>> {
        let Some(work) = self.spreading.as_ref().and_then(|_| Work::of_groups(input, aggregator)) else {
            return Ok(None);
        };
        let types = aggregator.state_types()?;
        let Some(shares) = self.shares(work, types.clone())? else { return Ok(None) };
        Ok(Some(node("GatherShares", types, 1, Vec::new(), move |_, _| {
            let mut groups = or_error(shares.start().map(|all| Box::new(all.into_iter().flatten()) as Blocks));
            iterate(blocks_from(move || without_holding_the_pool(|| groups.next().transpose())), &shares.resources)
        })))
    }

    fn shares(&self, work: Work, mut types: Vec<DataType>) -> Result<Option<Arc<Shares>>> {
        let Some((spreading, nodes)) = self.spreading.clone().zip(self.nodes_for(&work)?) else { return Ok(None) };
        self.note_stages(work.stages(&nodes));
        let snapshot = work.scan().snapshot(self.tables)?;
        let task = Task { origin: spreading.origin.clone(), work, parts: snapshot.remote_parts(), nodes };
        types.push(DataType::Binary);
        let (resources, threads) = (self.resources.clone(), self.threads);
        Ok(Some(Arc::new(Shares { spreading, task, snapshot, schema: schema_of(types), resources, threads })))
    }
}

/// One step's work, ready to start.
struct Shares {
    spreading: Arc<Spreading>,
    task: Task,
    snapshot: Snapshot,
    /// Of what [`to_wire`] gives.
    schema: SchemaRef,
    resources: Resources,
    threads: usize,
}

impl Shares {
    /// Each share's blocks, this node's first. The others start at once.
    fn start(self: &Arc<Self>) -> Result<Vec<Blocks>> {
        let (task, others) = (encode_message(&self.task)?, &self.task.nodes[1..]);
        let streams = self.spreading.cluster.start_shares(task, others, self.schema.clone());
        let remote = streams.into_iter().zip(1..).map(|(stream, node)| self.clone().receive(stream, node));
        Ok([self.run_here(0)?].into_iter().chain(remote).collect())
    }

    fn run_here(&self, node: usize) -> Result<Blocks> {
        let share = self.snapshot.share(Share { nodes: self.task.nodes.clone(), node });
        self.task.work.clone().run(share, self.resources.clone(), self.threads)
    }

    fn receive(self: Arc<Self>, stream: ShareStream, node: usize) -> Blocks {
        let (mut stream, mut given, mut rest) = (Some(stream), 0, super::nothing());
        blocks_from(move || {
            while let Some(batches) = &mut stream {
                self.resources.check_cancelled()?;
                let cut_short = || Err(Error::new(ErrorCode::CannotReadAllData, "Its rows were cut short"));
                match run_beside_pool(batches.next())?.unwrap_or_else(cut_short).and_then(from_wire) {
                    Ok(Piece::Rows(block)) if block.rows == 0 => {}
                    Ok(Piece::Rows(block)) => {
                        given += block.rows as u64;
                        self.spreading.helpers.lock().insert(self.task.nodes[node].clone());
                        return Ok(Some(block));
                    }
                    Ok(Piece::End(counts)) => {
                        self.resources.progress.add_share(&counts);
                        self.spreading.helpers.lock().insert(self.task.nodes[node].clone());
                        stream = None;
                    }
                    Err(error) => {
                        tracing::warn!(
                            node = self.task.nodes[node],
                            "A share of a query is read here instead. {error}"
                        );
                        self.spreading.helpers.lock().remove(&self.task.nodes[node]);
                        (stream, rest) = (None, self.task.work.resumed(|| self.run_here(node), given)?);
                    }
                }
            }
            rest.next().transpose()
        })
    }
}

/// A merge that stops at its limit would otherwise never see a share's end, which says how much it has read.
fn one_ahead(blocks: Blocks) -> Blocks {
    let mut blocks = blocks.peekable();
    Box::new(std::iter::from_fn(move || blocks.next().inspect(|_| _ = blocks.peek())))
}

/// What a node sends of its share.
pub(crate) enum Piece {
    Rows(Block),
    /// Without this a share is not whole, however its stream ends.
    End(ReadCounts),
}

/// The last column of the schema is NULL in rows. In the one row of the end, it is the only one that is not.
pub(crate) fn to_wire(piece: Piece, schema: &SchemaRef) -> Result<RecordBatch> {
    let (mut block, last): (_, ArrayRef) = match piece {
        Piece::Rows(block) => (block.clone(), new_null_array(&DataType::Binary, block.rows)),
        Piece::End(counts) => {
            let nulls = schema.fields().iter().map(|field| new_null_array(field.data_type(), 1));
            let columns = nulls.take(schema.fields().len().saturating_sub(1)).collect();
            (Block { columns, rows: 1 }, Arc::new(BinaryArray::from_iter_values([encode_message(&counts)?])))
        }
    };
    block.columns.push(last);
    to_batch(schema.clone(), block)
}

fn from_wire(batch: RecordBatch) -> Result<Piece> {
    let mut block = from_batch(batch);
    let last = block.columns.pop();
    match last.as_ref().and_then(|last| last.as_binary_opt::<i32>()).filter(|last| last.null_count() < last.len()) {
        Some(end) => decode_message(end.value(0)).map(Piece::End),
        None => Ok(Piece::Rows(block)),
    }
}
