//! Our steps as nodes of a DataFusion plan, and the way from that plan back to blocks.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::task::Poll;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use datafusion_common::DataFusionError;
use datafusion_common::tree_node::TreeNodeRecursion;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion_physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt, future};
use grainlog_engine::run_beside_pool;
use grainlog_types::{Block, Error, Result};

use super::{Blocks, Resources, blocks_from, nothing};
use crate::block_encoding::{from_batch, schema_of, to_batch};
use crate::block_size::slices;
use crate::error::from_datafusion;
use crate::expr::Expr;

pub(super) type Node = Arc<dyn ExecutionPlan>;
pub(super) type BlockStream = BoxStream<'static, Result<Block>>;

/// Our steps carry their own [`Resources`], and DataFusion's that we use need none.
static CONTEXT: LazyLock<Arc<TaskContext>> = LazyLock::new(Arc::default);

/// Starts one partition of a step, given the steps that feed it.
type Start = dyn Fn(usize, &[Node]) -> BlockStream + Send + Sync;
type Prepare = dyn Fn(&[Node]) -> BoxFuture<'static, ()> + Send + Sync;

#[derive(Clone)]
struct StepExec {
    name: &'static str,
    inputs: Vec<Node>,
    properties: Arc<PlanProperties>,
    start: Arc<Start>,
    prepare: Option<Arc<Prepare>>,
}

/// A step that gives columns of these types, in so many partitions. It runs once.
pub(super) fn node(
    name: &'static str,
    types: Vec<DataType>,
    partitions: usize,
    inputs: Vec<Node>,
    start: impl Fn(usize, &[Node]) -> BlockStream + Send + Sync + 'static,
) -> Node {
    let (columns, partitioning) =
        (EquivalenceProperties::new(schema_of(types)), Partitioning::UnknownPartitioning(partitions));
    let properties = Arc::new(PlanProperties::new(columns, partitioning, EmissionType::Both, Boundedness::Bounded));
    Arc::new(StepExec { name, inputs, properties, start: Arc::new(start), prepare: None })
}

pub(super) fn types_of(exprs: &[Expr]) -> Vec<DataType> {
    exprs.iter().map(|expr| expr.ty().arrow_type()).collect()
}

pub(super) fn types_in(block: &Block) -> Vec<DataType> {
    block.columns.iter().map(|column| column.data_type().clone()).collect()
}

pub(super) fn column_types(node: &Node) -> Vec<DataType> {
    node.schema().fields().iter().map(|field| field.data_type().clone()).collect()
}

pub(super) fn partitions(node: &Node) -> usize {
    node.properties().partitioning.partition_count()
}

/// Gives one of our steps some work that all of its partitions need, and that the first to start would otherwise do.
pub(super) fn with_preparation(
    step: Node,
    prepare: impl Fn(&[Node]) -> BoxFuture<'static, ()> + Send + Sync + 'static,
) -> Node {
    let Some(ours) = step.downcast_ref::<StepExec>() else { return step };
    Arc::new(StepExec { prepare: Some(Arc::new(prepare)), ..ours.clone() })
}

/// Any error that it meets comes out of the step's partitions.
pub(super) fn preparation(step: &Node) -> Option<BoxFuture<'static, ()>> {
    let step = step.downcast_ref::<StepExec>()?;
    step.prepare.as_ref().map(|prepare| prepare(&step.inputs))
}

/// A partition's batches. It starts when the first is asked for.
pub(super) fn batches_of(node: &Node, partition: usize) -> BoxStream<'static, datafusion_common::Result<RecordBatch>> {
    let node = node.clone();
    stream::once(future::lazy(move |_| node.execute(partition, CONTEXT.clone()))).try_flatten().boxed()
}

pub(super) fn from_batches(
    batches: impl Stream<Item = datafusion_common::Result<RecordBatch>> + Send + 'static,
) -> BlockStream {
    batches.map_ok(from_batch).map_err(from_datafusion).boxed()
}

/// A partition's blocks, none of them empty.
pub(super) fn read(node: &Node, partition: usize) -> BlockStream {
    from_batches(batches_of(node, partition))
}

/// Runs a plan of one partition on the thread that pulls its blocks.
pub(super) fn pull(root: &Node) -> Blocks {
    let mut blocks = read(root, 0);
    blocks_from(move || run_beside_pool(blocks.try_next())?)
}

/// Lets the pool's other tasks run before each block, and ends with an error once the query is cancelled.
pub(super) fn iterate(mut blocks: Blocks, resources: &Resources) -> BlockStream {
    let (progress, mut has_yielded) = (resources.progress.clone(), true);
    let stream = stream::poll_fn(move |context| {
        has_yielded = !has_yielded;
        if has_yielded {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(progress.check_cancelled().map_or_else(|error| Some(Err(error.into())), |()| blocks.next()))
    });
    stream.boxed()
}

/// A step that is given one partition's blocks in turn.
pub(super) trait Transform: Send + 'static {
    /// The rows and the bytes that it takes at a time. A larger block is given to it in slices.
    fn most_at_once(&self) -> (usize, usize) {
        (usize::MAX, usize::MAX)
    }

    /// Gives the blocks that are ready to go on. They are all read before the next call.
    fn push(&mut self, block: Block) -> Result<Blocks>;

    /// Gives the rest.
    fn finish(self) -> Result<Blocks>
    where
        Self: Sized,
    {
        Ok(nothing())
    }
}

impl<F: FnMut(Block) -> Result<Blocks> + Send + 'static> Transform for F {
    fn push(&mut self, block: Block) -> Result<Blocks> {
        self(block)
    }
}

/// A step with the partitions of its input, and a [`Transform`] for each.
pub(super) fn transform_node<T: Transform>(
    name: &'static str,
    types: Vec<DataType>,
    input: Node,
    resources: &Resources,
    new_transform: impl Fn() -> Result<T> + Send + Sync + 'static,
) -> Node {
    let resources = resources.clone();
    node(name, types, partitions(&input), vec![input], move |partition, inputs| match new_transform() {
        Ok(transform) => transformed(read(&inputs[0], partition), transform, &resources),
        Err(error) => stream::iter([Err(error)]).boxed(),
    })
}

pub(super) fn transformed(input: BlockStream, transform: impl Transform, resources: &Resources) -> BlockStream {
    let input = match transform.most_at_once() {
        (usize::MAX, usize::MAX) => input,
        (rows, bytes) => {
            input.map_ok(move |block| stream::iter(slices(block, rows, bytes).map(Ok))).try_flatten().boxed()
        }
    };
    // Boxed, as the state is copied several times on the stack of each step, and a plan may have hundreds.
    let batches = stream::try_unfold(Some((input, Box::new(transform))), |state| async {
        let Some((mut input, mut transform)) = state else { return Ok::<_, Error>(None) };
        Ok(Some(match input.try_next().await? {
            Some(block) => (transform.push(block)?, Some((input, transform))),
            None => (transform.finish()?, None),
        }))
    });
    let resources = resources.clone();
    batches.map_ok(move |blocks| iterate(blocks, &resources)).try_flatten().boxed()
}

impl ExecutionPlan for StepExec {
    fn name(&self) -> &str {
        self.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Node> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> datafusion_common::Result<TreeNodeRecursion>,
    ) -> datafusion_common::Result<TreeNodeRecursion> {
        // Our expressions are not DataFusion's.
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Node>) -> datafusion_common::Result<Node> {
        Ok(Arc::new(Self { inputs, ..(*self).clone() }))
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> datafusion_common::Result<SendableRecordBatchStream> {
        let schema = self.schema();
        let blocks = (self.start)(partition, &self.inputs).try_filter(|block| future::ready(block.rows > 0));
        let batches = blocks.map(move |block| {
            block
                .and_then(|block| to_batch(schema.clone(), block))
                .map_err(|error| DataFusionError::External(error.into()))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for StepExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Debug for StepExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple(self.name).field(&self.inputs).finish()
    }
}
