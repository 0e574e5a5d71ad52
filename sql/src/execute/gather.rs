//! Runs a step's partitions side by side, and gives their blocks as one stream.
//!
//! The first partition runs on the thread that pulls, and the others as tasks of the pool. DataFusion's own operator
//! spawns them all, and a query of a few milliseconds would then have to wait for threads to wake.

use datafusion_physical_plan::stream::RecordBatchReceiverStreamBuilder;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use grainlog_engine::wake_pool;

use super::node::{Node, batches_of, column_types, from_batches, node, partitions, preparation, read};

/// All partitions as one, in no order.
pub(super) fn gathered(input: Node) -> Node {
    node("Gather", column_types(&input), 1, vec![input], |_, inputs| {
        let input = inputs[0].clone();
        let blocks = stream::once(async move {
            prepare(&input).await;
            let mut others = RecordBatchReceiverStreamBuilder::new(input.schema(), partitions(&input));
            for partition in 1..partitions(&input) {
                let (mut batches, sender) = (batches_of(&input, partition), others.tx());
                let pass_on = async move {
                    while let Some(batch) = batches.try_next().await? {
                        if sender.send(Ok(batch)).await.is_err() {
                            break;
                        }
                    }
                    Ok(())
                };
                wake_pool(|| others.spawn(pass_on));
            }
            stream::select(from_batches(others.build()), read(&input, 0))
        });
        blocks.flatten().boxed()
    })
}

/// Does what the partitions share before any starts, so that the pool is free to help with it. The steps above come
/// first, as a join's keys prune the scans below it.
fn prepare(step: &Node) -> BoxFuture<'_, ()> {
    async move {
        if let Some(preparation) = preparation(step) {
            preparation.await;
        }
        for input in step.children().into_iter().filter(|input| partitions(input) > 1) {
            prepare(input).await;
        }
    }
    .boxed()
}
