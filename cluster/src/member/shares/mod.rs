//! A step of a query on other nodes, as a stage of `datafusion-distributed`. That sends the plan, starts a task on each
//! node, streams the batches back with back-pressure, and ends the tasks when the query does.
//!
//! ```text
//! DistributedExec
//!   HandOverExec            gives each task's stream to the query's own steps
//!     NetworkCoalesceExec
//!       ShareExec           a task on each of the other nodes
//! ```

mod channels;
mod hand_over;
mod share_exec;

use std::sync::{Arc, Weak};
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::{SessionStateBuilder, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    DistributedExec, DistributedExt, NetworkBoundary, NetworkCoalesceExec, RouteTasksEvent, RouteTasksEventResponse,
    Stage, Worker, WorkerQueryContext,
};
use futures::{StreamExt, stream};
use grainlog_sql::ShareStream;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use url::Url;
use uuid::Uuid;

use self::channels::{Channels, Incoming};
use self::hand_over::HandOverExec;
use self::share_exec::{ShareCodec, ShareExec};
use super::Member;
use crate::link::unreachable;
use crate::wire::{Connection, Wire};

/// A node whose connection has been silent for so long is asked whether it is there, and has this long again to say so.
const PING_PERIOD: Duration = Duration::from_secs(2);

/// How far each node may run ahead of the query that reads its share. This is outside the query's own memory.
const BUFFERED_BYTES: usize = 8 << 20;

pub(crate) struct Shares {
    tasks: Handle,
    channels: Channels,
}

impl Shares {
    pub(crate) fn new(tasks: Handle, wire: Arc<Wire>) -> Self {
        Self { tasks, channels: Channels::new(wire) }
    }

    /// As [`grainlog_sql::Cluster::start_shares`].
    pub(crate) fn start(&self, task: Vec<u8>, nodes: &[String], schema: SchemaRef) -> Vec<ShareStream> {
        let (senders, receivers): (Vec<_>, Vec<_>) = nodes.iter().map(|_| mpsc::channel(2)).unzip();
        let stage = self.stage(ShareExec::new(task, schema, Weak::new()), nodes, senders);
        // If the stage cannot start, every stream ends early, and the query reads the shares itself.
        self.tasks.spawn(async move {
            match stage.and_then(|(plan, context)| plan.execute(0, context)) {
                Ok(stage) => stage.for_each(async |_| {}).await,
                Err(error) => tracing::warn!("Cannot start a query on other nodes: {error}"),
            }
        });
        let stream = |(mut batches, node): (mpsc::Receiver<Result<RecordBatch>>, &String)| {
            let node = node.clone();
            let batches = stream::poll_fn(move |context| batches.poll_recv(context));
            batches.map(move |batch| batch.map_err(|error| unreachable(&node, error))).boxed()
        };
        receivers.into_iter().zip(nodes).map(stream).collect()
    }

    fn stage(
        &self,
        share: ShareExec,
        nodes: &[String],
        senders: Vec<mpsc::Sender<Result<RecordBatch>>>,
    ) -> Result<(DistributedExec, Arc<TaskContext>)> {
        let urls = nodes.iter().map(|node| Url::parse(&format!("http://{node}")));
        let urls = urls.collect::<Result<Vec<_>, _>>().map_err(|error| exec_datafusion_err!("{error}"))?;
        let boundary = NetworkCoalesceExec::try_new(Arc::new(share), nodes.len(), 1)?;
        // The library's planner would give the id, but would also keep a stage of one task on this node.
        let mut stage = boundary.input_stage().clone();
        if let Stage::Local(stage) = &mut stage {
            stage.query_id = Uuid::new_v4();
        }
        let plan = DistributedExec::new(Arc::new(HandOverExec::new(boundary.with_input_stage(stage)?, senders)));
        let config = SessionConfig::new()
            .with_distributed_channel_resolver(self.channels.clone())
            .with_distributed_route_tasks_handler(move |_: RouteTasksEvent<'_>| {
                Some(Ok(RouteTasksEventResponse::new(urls.clone())))
            })
            .with_distributed_user_codec(ShareCodec(Weak::new()))
            .with_distributed_worker_connection_buffer_budget_bytes(BUFFERED_BYTES)?
            .with_distributed_metrics_collection(false)?;
        Ok((plan, Arc::new(TaskContext::default().with_session_config(config))))
    }
}

/// Runs the tasks that other nodes send over these connections.
pub(crate) async fn serve(member: Weak<Member>, mut connections: mpsc::UnboundedReceiver<Connection>) {
    let worker = Worker::from_session_builder(move |mut query: WorkerQueryContext| {
        // Without DataFusion's own functions, which no share uses, and which take a millisecond to set up.
        let session = SessionStateBuilder::new().with_config(query.builder.config().take().unwrap_or_default());
        std::future::ready(Ok(session.with_distributed_user_codec(ShareCodec(member.clone())).build()))
    });
    let incoming =
        stream::poll_fn(move |context| connections.poll_recv(context)).map(|it| std::io::Result::Ok(Incoming(it)));
    let mut server = tonic::transport::Server::builder()
        .http2_keepalive_interval(Some(PING_PERIOD))
        .http2_keepalive_timeout(Some(5 * PING_PERIOD));
    if let Err(error) = server.add_service(worker.into_worker_server()).serve_with_incoming(incoming).await {
        tracing::error!("This node takes no more shares of queries: {error}");
    }
}
