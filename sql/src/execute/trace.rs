//! EXPLAIN ANALYZE: runs a plan, and records what each step did.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use grainlog_engine::ReadProgress;
use grainlog_types::Result;
use parking_lot::Mutex;

use super::{Blocks, Executor};
use crate::expr::Expr;
use crate::plan::{Plan, Scan, push_step};

#[derive(Default)]
pub(crate) struct Step {
    text: String,
    /// A scan counts its granules apart from the query's others.
    scan: Option<(Box<Scan>, Arc<ReadProgress>)>,
    gives_rows: bool,
    rows: AtomicU64,
    /// With those of the steps that feed it, and summed over threads.
    nanoseconds: AtomicU64,
    inputs: Mutex<Vec<Arc<Step>>>,
}

impl Executor {
    pub(crate) fn analyze(self, plan: Plan, outputs: Vec<Expr>) -> Result<Vec<String>> {
        let (root, started) = (Arc::<Step>::default(), Instant::now());
        let executor = Self { trace: Some(root.clone()), ..self };
        executor.run(plan, outputs)?.try_for_each(|block| block.map(drop))?;
        let total = format!("Total: {}", milliseconds(started.elapsed().as_nanos() as u64));
        let mut lines = Vec::new();
        root.describe_inputs(1, &executor.progress, &mut lines)?;
        lines.push(total);
        Ok(lines)
    }

    /// Where to count a scan whose rows never leave the engine.
    pub(super) fn progress_within(&self, scan: &Scan) -> Arc<ReadProgress> {
        let Some(parent) = &self.trace else { return self.progress.clone() };
        let own = Arc::new(ReadProgress::part_of(&self.progress));
        let (text, scan) =
            (format!("Scan {}, grouping as it reads", scan.name), Some((Box::new(scan.clone()), own.clone())));
        parent.inputs.lock().push(Arc::new(Step { text, scan, ..Step::default() }));
        own
    }

    pub(super) fn traced_columns(
        &self,
        parent: &Step,
        plan: Plan,
        wanted: Vec<Expr>,
        count: usize,
    ) -> Result<Vec<Blocks>> {
        let scan = if let Plan::Scan(scan) = &plan {
            Some((scan.clone(), Arc::new(ReadProgress::part_of(&self.progress))))
        } else {
            None
        };
        let step = Arc::new(Step { text: plan.to_string(), scan, gives_rows: true, ..Step::default() });
        parent.inputs.lock().push(step.clone());
        let progress = step.scan.as_ref().map_or(&self.progress, |(_, own)| own).clone();
        let executor = Self { progress, trace: Some(step.clone()), ..self.clone() };
        let streams = step.timed(|| executor.columns(plan, wanted, count))?;
        let traced = streams.into_iter().map(|mut blocks| -> Blocks {
            let step = step.clone();
            Box::new(std::iter::from_fn(move || {
                Some(step.timed(|| blocks.next())?.inspect(|block| _ = step.rows.fetch_add(block.rows as u64, Relaxed)))
            }))
        });
        Ok(traced.collect())
    }
}

impl Step {
    fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.nanoseconds.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        result
    }

    fn describe_inputs(&self, depth: usize, query: &ReadProgress, lines: &mut Vec<String>) -> Result<()> {
        for step in self.inputs.lock().iter() {
            let mut details = Vec::new();
            if let Some((scan, progress)) = &step.scan {
                let read = progress.counts();
                query.add_rows(read.read_rows, read.read_bytes);
                details = scan.details()?;
                details.push(format!(
                    "Read: {} granules, {} rows, {} bytes. Pruned by the threshold: {} granules",
                    read.granules_read, read.read_rows, read.read_bytes, read.granules_pruned_by_threshold
                ));
            }
            let (rows, time) = (step.rows.load(Relaxed), milliseconds(step.nanoseconds.load(Relaxed)));
            let measures = if step.gives_rows { format!(" (rows: {rows}, {time})") } else { String::new() };
            push_step(lines, depth, &format!("{}{measures}", step.text), &details);
            step.describe_inputs(depth + 1, query, lines)?;
        }
        Ok(())
    }
}

fn milliseconds(nanoseconds: u64) -> String {
    format!("{:.3} ms", nanoseconds as f64 / 1e6)
}
