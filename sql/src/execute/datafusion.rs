//! Runs one of DataFusion's operators over a stream of blocks, on the thread that pulls it and with no runtime.

use std::sync::{Arc, LazyLock};
use std::{fmt, iter};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::DataFusionError;
use datafusion_execution::config::SessionConfig;
use datafusion_execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion_execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::expressions::Column;
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{FutureExt, StreamExt};
use grainlog_types::{Block, Error, ErrorCode, Result};
use parking_lot::Mutex;

use super::{Blocks, cut};
use crate::memory::QueryMemory;

pub(super) type Operator = Arc<dyn ExecutionPlan>;

static CONFIG: LazyLock<SessionConfig> = LazyLock::new(|| {
    // Above the threshold, a sort would hand work to whatever tokio runtime the caller is in.
    let mut config = SessionConfig::new().with_sort_in_place_threshold_bytes(usize::MAX);
    // Partial results are held until all are in, so they must stay as few as the groups.
    config.options_mut().execution.skip_partial_aggregation_probe_ratio_threshold = 1.0;
    config
});

/// No query writes a temporary file.
static RUNTIME: LazyLock<Result<RuntimeEnv>> = LazyLock::new(|| {
    let no_disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
    RuntimeEnvBuilder::new().with_disk_manager_builder(no_disk).build().map_err(from_datafusion)
});

fn task_context(memory: &Arc<QueryMemory>) -> Result<Arc<TaskContext>> {
    let runtime = Arc::new(RuntimeEnv { memory_pool: memory.clone(), ..RUNTIME.clone()? });
    let (scalar, higher_order, aggregate, window) = Default::default();
    Ok(Arc::new(TaskContext::new(
        None,
        String::new(),
        CONFIG.clone(),
        scalar,
        higher_order,
        aggregate,
        window,
        runtime,
    )))
}

pub(super) fn from_datafusion(error: DataFusionError) -> Error {
    let ours = iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    ours.filter_map(|error| error.downcast_ref::<Error>()).next().cloned().unwrap_or_else(|| {
        let code = match error.find_root() {
            DataFusionError::NotImplemented(_) => ErrorCode::NotImplemented,
            _ => ErrorCode::LogicalError,
        };
        Error::new(code, error.to_string())
    })
}

pub(super) fn schema_of(types: impl IntoIterator<Item = DataType>) -> SchemaRef {
    let fields = types.into_iter().enumerate().map(|(position, ty)| Field::new(position.to_string(), ty, true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub(super) fn schema_like(block: &Block) -> SchemaRef {
    schema_of(block.columns.iter().map(|column| column.data_type().clone()))
}

pub(super) fn column(position: usize) -> Arc<dyn PhysicalExpr> {
    Arc::new(Column::new(&position.to_string(), position))
}

pub(super) fn to_batch(schema: SchemaRef, block: Block) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(block.rows));
    Ok(RecordBatch::try_new_with_options(schema, block.columns, &options)?)
}

/// The operator that gives these blocks to others. It can run once.
pub(super) fn source(schema: SchemaRef, blocks: Blocks) -> Result<Operator> {
    let stream = Arc::new(Source { schema: schema.clone(), blocks: Mutex::new(Some(blocks)) });
    Ok(Arc::new(StreamingTableExec::try_new(schema, vec![stream], None, [], false, None).map_err(from_datafusion)?))
}

pub(super) fn run(operator: &dyn ExecutionPlan, memory: &Arc<QueryMemory>) -> Result<Blocks> {
    let mut batches = operator.execute(0, task_context(memory)?).map_err(from_datafusion)?;
    let memory = memory.clone();
    // A source blocks and is never pending, so an operator that yields has nothing to wait for.
    let next = move || loop {
        if let Some(batch) = tokio::task::unconstrained(batches.next()).now_or_never() {
            return batch;
        }
    };
    Ok(cut(Box::new(iter::from_fn(next).map(move |batch| {
        // An operator that is refused memory may give its results early, which would only move them elsewhere.
        let (_, columns, rows) = memory.refusal().map_or_else(|| batch.map_err(from_datafusion), Err)?.into_parts();
        Ok(Block { columns, rows })
    }))))
}

struct Source {
    schema: SchemaRef,
    blocks: Mutex<Option<Blocks>>,
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("schema", &self.schema).finish_non_exhaustive()
    }
}

impl PartitionStream for Source {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let schema = self.schema.clone();
        let batches = self.blocks.lock().take().into_iter().flatten().map(move |block| {
            block
                .and_then(|block| to_batch(schema.clone(), block))
                .map_err(|error| DataFusionError::External(error.into()))
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), futures::stream::iter(batches)))
    }
}
