//! The leaf of the distributed plan, which has the node that it is sent to do its share.

use std::fmt;
use std::sync::{Arc, Weak};

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_distributed::DistributedTaskContext;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use datafusion_proto::protobuf;
use futures::stream;
use grainlog_engine::ReadProgress;
use prost::Message;
use tokio::sync::mpsc;

use crate::Member;

pub(super) struct ShareExec {
    /// As `grainlog-sql` has encoded it.
    task: Arc<[u8]>,
    properties: Arc<PlanProperties>,
    /// None on the node that sends it.
    member: Weak<Member>,
}

pub(super) fn one_partition(schema: SchemaRef) -> Arc<PlanProperties> {
    let (columns, partitioning) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(1));
    Arc::new(PlanProperties::new(columns, partitioning, EmissionType::Both, Boundedness::Bounded))
}

impl ShareExec {
    pub(super) fn new(task: Vec<u8>, schema: SchemaRef, member: Weak<Member>) -> Self {
        Self { task: task.into(), properties: one_partition(schema), member }
    }
}

/// Stops the share once nobody reads its stream.
struct CancelOnDrop(Arc<ReadProgress>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl ExecutionPlan for ShareExec {
    fn name(&self) -> &str {
        "ShareExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, _partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let member = self.member.upgrade().ok_or_else(|| exec_datafusion_err!("The node is stopping"))?;
        // The first share is that of the node which has the query.
        let (task, node) = (self.task.clone(), DistributedTaskContext::from_ctx(&context).task_index + 1);
        let ((sender, mut batches), progress, schema) =
            (mpsc::channel(2), Arc::<ReadProgress>::default(), self.schema());
        let cancel = CancelOnDrop(progress.clone());
        member.spawn("share", move |member| {
            let send = |batch| sender.blocking_send(Ok(batch)).is_ok();
            if let Err(error) = member.database.run_share((&task, node), &schema, progress, send) {
                _ = sender.blocking_send(Err(DataFusionError::Execution(error.message)));
            }
        })?;
        let batches = stream::poll_fn(move |context| {
            let _while_it_is_read = &cancel;
            batches.poll_recv(context)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for ShareExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for ShareExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Message)]
struct EncodedShare {
    #[prost(bytes, tag = "1")]
    task: Vec<u8>,
    #[prost(message, required, tag = "2")]
    schema: protobuf::Schema,
}

/// It decodes for this node.
#[derive(Debug)]
pub(super) struct ShareCodec(pub(super) Weak<Member>);

impl PhysicalExtensionCodec for ShareCodec {
    fn try_decode(
        &self,
        bytes: &[u8],
        _: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let EncodedShare { task, schema } =
            EncodedShare::decode(bytes).map_err(|error| exec_datafusion_err!("{error}"))?;
        Ok(Arc::new(ShareExec::new(task, Arc::new((&schema).try_into()?), self.0.clone())))
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let share =
            node.downcast_ref::<ShareExec>().ok_or_else(|| exec_datafusion_err!("{} is no share", node.name()))?;
        out.extend(EncodedShare { task: share.task.to_vec(), schema: share.schema().try_into()? }.encode_to_vec());
        Ok(())
    }
}
