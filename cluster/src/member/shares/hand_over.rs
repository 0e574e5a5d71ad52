//! The head of the distributed plan. The query's own steps merge the shares, and must know which of them has failed. So
//! each task's batches go to a channel of their own, and this gives none.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::future::join_all;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::mpsc::Sender;
use tokio::time::timeout;

use super::share_exec::one_partition;

/// How soon a query that waits for a silent node sees that it has been cancelled.
const HEARTBEAT: Duration = Duration::from_millis(50);

#[derive(Clone, Debug)]
pub(super) struct HandOverExec {
    /// With a partition for each task.
    input: Arc<dyn ExecutionPlan>,
    /// Taken when it starts, so that each channel closes with its task.
    senders: Arc<Mutex<Vec<Sender<Result<RecordBatch>>>>>,
    properties: Arc<PlanProperties>,
}

impl HandOverExec {
    pub(super) fn new(input: Arc<dyn ExecutionPlan>, senders: Vec<Sender<Result<RecordBatch>>>) -> Self {
        Self { properties: one_partition(input.schema()), input, senders: Arc::new(Mutex::new(senders)) }
    }
}

/// Until the batches end, or the query no longer wants them.
async fn hand_over(mut batches: SendableRecordBatchStream, sender: Sender<Result<RecordBatch>>) {
    loop {
        let is_wanted = match timeout(HEARTBEAT, batches.next()).await {
            Ok(Some(batch)) => sender.send(batch).await.is_ok(),
            Ok(None) => false,
            Err(_) => {
                _ = sender.try_send(Ok(RecordBatch::new_empty(batches.schema())));
                !sender.is_closed()
            }
        };
        if !is_wanted {
            return;
        }
    }
}

impl ExecutionPlan for HandOverExec {
    fn name(&self) -> &str {
        "HandOverExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: inputs.pop().unwrap_or_else(|| self.input.clone()), ..(*self).clone() }))
    }

    fn execute(&self, _partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let senders = std::mem::take(&mut *self.senders.lock()).into_iter().enumerate();
        let tasks = senders.map(|(task, sender)| Ok(hand_over(self.input.execute(task, context.clone())?, sender)));
        let nothing = stream::once(join_all(tasks.collect::<Result<Vec<_>>>()?)).flat_map(|_| stream::empty());
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), nothing)))
    }
}

impl DisplayAs for HandOverExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
