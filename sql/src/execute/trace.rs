//! EXPLAIN ANALYZE: records what each step of a plan did.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::time::Instant;

use futures::{StreamExt, stream};
use grainlog_engine::ReadProgress;
use grainlog_types::Result;
use parking_lot::Mutex;

use super::node::{Node, column_types, node, partitions, read};
use super::{Executor, Resources};
use crate::expr::Expr;
use crate::plan::{OpenScan, Plan, push_step};

#[derive(Default)]
pub(super) struct Step {
    text: String,
    /// A scan counts its granules apart from the query's others.
    scan: Option<(OpenScan, Arc<ReadProgress>)>,
    gives_rows: bool,
    rows: AtomicU64,
    /// With those of the steps that feed it on the same thread, and summed over threads.
    nanoseconds: AtomicU64,
    inputs: Mutex<Vec<Arc<Step>>>,
    /// If nodes have shared it.
    stages: Mutex<Vec<String>>,
}

impl Executor<'_> {
    /// Where to count a scan whose rows never leave the engine.
    pub(super) fn progress_within(&self, scan: &OpenScan) -> Arc<ReadProgress> {
        let Some(parent) = &self.trace else { return self.resources.progress.clone() };
        let own = Arc::new(ReadProgress::part_of(&self.resources.progress));
        let (text, scan) =
            (format!("Scan {}, grouping as it reads", scan.scan.table), Some((scan.clone(), own.clone())));
        parent.inputs.lock().push(Arc::new(Step { text, scan, ..Step::default() }));
        own
    }

    pub(super) fn note_stages(&self, stages: Vec<String>) {
        self.trace.iter().for_each(|step| step.stages.lock().clone_from(&stages));
    }

    pub(super) fn traced_columns(&self, parent: &Step, plan: Plan, wanted: Vec<Expr>, count: usize) -> Result<Node> {
        let scan = match &plan {
            Plan::Scan(scan) => {
                Some((self.open((**scan).clone())?, Arc::new(ReadProgress::part_of(&self.resources.progress))))
            }
            _ => None,
        };
        let step = Arc::new(Step { text: plan.to_string(), scan, gives_rows: true, ..Step::default() });
        parent.inputs.lock().push(step.clone());
        let progress = step.scan.as_ref().map_or(&self.resources.progress, |(_, own)| own).clone();
        let resources = Resources { progress, ..self.resources.clone() };
        let input = Executor { resources, trace: Some(step.clone()), ..self.clone() }.columns(plan, wanted, count)?;
        Ok(node("Measure", column_types(&input), partitions(&input), vec![input], move |partition, inputs| {
            let (step, mut blocks) = (step.clone(), read(&inputs[0], partition));
            let measured = stream::poll_fn(move |context| {
                let started = Instant::now();
                let next = blocks.poll_next_unpin(context);
                step.nanoseconds.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
                if let Poll::Ready(Some(Ok(block))) = &next {
                    step.rows.fetch_add(block.rows as u64, Relaxed);
                }
                next
            });
            measured.boxed()
        }))
    }
}

impl Step {
    pub(super) fn describe_inputs(&self, depth: usize, query: &ReadProgress, lines: &mut Vec<String>) -> Result<()> {
        for step in self.inputs.lock().iter() {
            let mut details = step.stages.lock().clone();
            if let Some((scan, progress)) = &step.scan {
                let read = progress.counts();
                query.add_rows(read.read_rows, read.read_bytes);
                details.extend(scan.details()?);
                if scan.scan.shows_all_rows() {
                    details.push(format!(
                        "Read: {} granules, {} rows, {} bytes. Pruned by the threshold: {} granules",
                        read.granules_read, read.read_rows, read.read_bytes, read.granules_pruned_by_threshold
                    ));
                }
            }
            let (rows, time) = (step.rows.load(Relaxed), milliseconds(step.nanoseconds.load(Relaxed)));
            let measures = if step.gives_rows { format!(" (rows: {rows}, {time})") } else { String::new() };
            push_step(lines, depth, &format!("{}{measures}", step.text), &details);
            step.describe_inputs(depth + 1, query, lines)?;
        }
        Ok(())
    }
}

pub(super) fn milliseconds(nanoseconds: u64) -> String {
    format!("{:.3} ms", nanoseconds as f64 / 1e6)
}
