//! Running the materialized views on a write that has been admitted. What they give becomes part of that write.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use grainlog_engine::{Admitted, MemoryBudget, ReadProgress, ReadRequest, RowPolicy, Snapshot, Table, TableName};
use grainlog_index::{ColumnId, Predicate};
use grainlog_types::{Block, Error, ErrorCode, Field, Result, StringColumn};

use super::given::convert_by_name;
use super::held::memory_of;
use super::ruled::RuledBatch;
use super::view_book::{Destination, MaterializedView, Views};
use super::{BoundTable, TableVersion, TableWriter};
use crate::User;
use crate::error::bad_arguments;
use crate::grant::is_covered;
use crate::memory::QueryMemory;
use crate::view_definition::ViewDefinition;

/// How many views a row may go through, one after another.
const MAX_CHAIN: usize = 16;

/// The memory that a query counts towards, and what cancels it.
#[derive(Clone)]
pub(crate) struct QueryMeans {
    pub memory: Arc<QueryMemory>,
    pub progress: Arc<ReadProgress>,
}

/// The writer lies below queries, so it is given this to run one with.
pub(crate) trait ViewRunner: Send + Sync {
    /// Runs a view's query with `rows` in place of the table that they are for.
    fn run_view(
        self: Arc<Self>,
        view: &ViewDefinition,
        rows: (TableName, Snapshot),
        means: QueryMeans,
        take: &mut dyn FnMut(&[Field], Block) -> Result<()>,
    ) -> Result<()>;
}

/// Rows of a sender that a view has failed on. Their table stores them all the same.
pub(super) struct Omission {
    pub(super) source: TableName,
    /// What a user must see to read it in `system.rejected_lines`.
    pub(super) shown_with: TableName,
    pub(super) reason: String,
    pub(super) row: Vec<u8>,
}

impl Omission {
    /// It may tell of any table that the view can reach. A team has chosen to bring those into the view's database.
    fn new(view: &MaterializedView, source: &Table, reason: String, row: Vec<u8>) -> Self {
        let (source, only) = (source.name(), &view.definition.only);
        let stays_within = !only.is_empty() && view.name.database == source.database;
        let shown_with = TableName::new(if stays_within { &source.database } else { "" }, "");
        Self { source, shown_with, reason, row }
    }
}

/// The views' work on one write.
pub(super) struct Feeding<'a> {
    writer: &'a TableWriter,
    views: &'a Views,
    sender: &'a User,
    means: QueryMeans,
    /// An INSERT fails if a view does. Any other sender would only send the same rows again, or lose them.
    is_insert: bool,
    /// Whether a failure of the view at hand fails the write.
    is_strict: bool,
    /// The tables that the rows at hand have come through.
    chain: Vec<&'a Arc<Table>>,
    held_bytes: usize,
    pub(super) omissions: Vec<Omission>,
    /// The tables that get rows, and how many.
    pub(super) written: Vec<(TableName, u64)>,
}

impl<'a> Feeding<'a> {
    /// `insert` is what an INSERT runs with.
    pub(super) fn new(writer: &'a TableWriter, views: &'a Views, sender: &'a User, insert: Option<QueryMeans>) -> Self {
        let is_insert = insert.is_some();
        let means = insert.unwrap_or_else(|| {
            let progress = Arc::default();
            QueryMeans { memory: QueryMemory::new(writer.query_memory.clone(), &progress), progress }
        });
        let (chain, held_bytes, omissions, written) = Default::default();
        Self { writer, views, sender, means, is_insert, is_strict: is_insert, chain, held_bytes, omissions, written }
    }

    /// Adds to a write what the views that read its table, by any of these names, make of its rows.
    pub(super) fn feed(&mut self, write: &mut Admitted<'a>, table: &'a Arc<Table>, names: &[TableName]) -> Result<()> {
        let (views, sender) = (self.views, self.sender);
        self.chain.push(table);
        for view in names.iter().flat_map(|name| views.reading(name)) {
            let in_view = |error: Error| {
                let message = format!("{}, in the view `{}`", error.message.trim_end_matches('.'), view.name.table);
                if view.is_explained_to(sender) {
                    return Error::new(error.code, message);
                }
                tracing::warn!(
                    user = sender.name,
                    view = view.name.table,
                    code = error.code.name(),
                    "A view has failed"
                );
                Error::new(error.code, "A view of the table fails on these rows. An admin who sends them is told why")
            };
            let Some((destination, batches)) = self.rows_of(view, write, table).map_err(in_view)? else { continue };
            let batches = Vec::from_iter(batches.iter().map(|it| (&*it.schema, &it.batch)));
            let mut parcel = match destination.table.admit_each(&batches, None) {
                // The rows go with a table that was dropped just now.
                Err(grainlog_engine::Error::UnknownTable { .. }) => continue,
                admitted => admitted.map_err(|error| in_view(error.into()))?,
            };
            self.written.push((destination.table.name(), parcel.new_rows().end));
            self.feed(&mut parcel, &destination.table, &destination.names)?;
            write.send_on(parcel)?;
        }
        self.chain.pop();
        Ok(())
    }

    fn rows_of(
        &mut self,
        view: &'a MaterializedView,
        write: &mut Admitted<'_>,
        source: &Table,
    ) -> Result<Option<(&'a Destination, Vec<RuledBatch>)>> {
        let (rows, mut batches) = (write.new_rows(), Vec::new());
        if rows.is_empty() {
            return Ok(None);
        }
        let definition = self.definition_in_force(view, source);
        // A team's view must not be able to stop the writes to a table that is not the team's.
        let first = self.chain.first().map(|first| first.name());
        let has_first =
            |it: &ViewDefinition| first.is_none_or(|first| is_covered(&it.only, &first.database, &first.table));
        let may_refuse = definition.as_deref().is_ok_and(has_first);
        self.is_strict = self.is_insert && may_refuse;
        let outcome = definition.and_then(|definition| {
            let destination = self.destination_of(view)?;
            let target = BoundTable::new(TableVersion::current(&view.name.table, destination.table.clone()))?;
            let mut run = Run { view, definition: &definition, target, write, source, batches: &mut batches };
            match self.run(&mut run, rows.clone()) {
                // A view that fails on no rows at all would fail on each.
                Err(error) if self.forgives(&error) => {
                    self.run(&mut run, 0..0).map(|()| run.batches.clear())?;
                    self.run_halves(&mut run, rows.clone(), error)
                }
                outcome => outcome,
            }
            .map(|()| destination)
        });
        match outcome {
            Ok(destination) => Ok(Some((destination, batches))),
            // A table that keeps no rows has nothing but its views to give them to.
            Err(error)
                if self.forgives(&error) && !(may_refuse && source.schema().row_policy == RowPolicy::Discard) =>
            {
                let (name, count) = (&view.name.table, rows.end - rows.start);
                let reason = format!("The view `{name}` cannot run, and has missed {count} rows: {}", error.message);
                self.omissions.push(Omission::new(view, source, reason, Vec::new()));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// A team's view stops when its maker loses the right to what it copies. One whose maker has gone goes on.
    fn definition_in_force(&self, view: &'a MaterializedView, source: &Table) -> Result<Cow<'a, ViewDefinition>> {
        let maker = view.definition.maker.as_ref().and_then(|name| self.writer.users.get()?(name));
        let Some(maker) = maker else { return Ok(Cow::Borrowed(&view.definition)) };
        let (name, narrowed) = (source.name(), view.definition.within_limits_of(&maker));
        let narrowed = narrowed.filter(|view| is_covered(&view.only, &name.database, &name.table));
        narrowed.map(Cow::Owned).ok_or_else(|| maker.denial("made the view, and may no longer read all of its source"))
    }

    /// CREATE refuses a cycle, but RENAME can close one.
    fn destination_of(&self, view: &'a MaterializedView) -> Result<&'a Destination> {
        let destination = view.destination.as_ref().map_err(Error::clone)?;
        if self.chain.len() > MAX_CHAIN || self.chain.iter().any(|table| Arc::ptr_eq(table, &destination.table)) {
            return Err(bad_arguments(format!("The views form a cycle, or a chain of more than {MAX_CHAIN}")));
        }
        Ok(destination)
    }

    /// Adds the batches for some of the write's rows, or none.
    fn run(&mut self, run: &mut Run<'_, '_>, rows: Range<u64>) -> Result<()> {
        let stopping = || Error::new(ErrorCode::Aborted, "The server is stopping");
        let runner = self.writer.view_runner.upgrade().ok_or_else(stopping)?;
        let (input, mut made) = ((run.source.name(), run.write.preview(rows)?), Vec::new());
        let TableVersion { table, schema, .. } = &run.target.version;
        runner.run_view(run.definition, input, self.means.clone(), &mut |fields, block| {
            let (batch, defaulted) = convert_by_name(schema, fields, block)?;
            let ruled = RuledBatch::new(&run.target, self.writer.rules.of(table)?, batch, &defaulted)?;
            let bytes = memory_of(&ruled.batch);
            self.means.memory.hold_at_once(bytes)?;
            self.held_bytes += bytes;
            made.push(ruled);
            Ok(())
        })?;
        run.batches.append(&mut made);
        Ok(())
    }

    /// Finds the rows that the view fails on by halving, given that it fails on these together.
    fn run_halves(&mut self, run: &mut Run<'_, '_>, rows: Range<u64>, error: Error) -> Result<()> {
        if rows.end - rows.start == 1 {
            let reason = format!("The view `{}` fails on this row: {}", run.view.name.table, error.message);
            self.omissions.push(Omission::new(run.view, run.source, reason, as_json(run.write.preview(rows)?)?));
            return Ok(());
        }
        let middle = rows.start.midpoint(rows.end);
        for half in [rows.start..middle, middle..rows.end] {
            match self.run(run, half.clone()) {
                Err(error) if self.forgives(&error) => self.run_halves(run, half, error)?,
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// An error that a retry may not meet refuses the whole write, so that the view misses nothing for it.
    fn forgives(&self, error: &Error) -> bool {
        use ErrorCode::*;

        let may_pass = matches!(
            error.code,
            Aborted | CorruptedData | MemoryLimitExceeded | NotEnoughSpace | QueryWasCancelled | S3Error | SystemError
        );
        !self.is_strict && !may_pass
    }
}

impl Drop for Feeding<'_> {
    fn drop(&mut self) {
        self.means.memory.release(self.held_bytes);
    }
}

/// One view at work on one write.
struct Run<'r, 'w> {
    view: &'r MaterializedView,
    definition: &'r ViewDefinition,
    target: BoundTable,
    write: &'r mut Admitted<'w>,
    source: &'r Table,
    batches: &'r mut Vec<RuledBatch>,
}

/// The only row of a table.
fn as_json(row: Snapshot) -> Result<Vec<u8>> {
    let request = ReadRequest::new(vec![ColumnId::ROW], Predicate::Constant(Some(true)));
    let block = row.read(request, Vec::new(), Arc::default())?.next().transpose()?;
    let text =
        block.and_then(|block| Some(block.columns[0].as_any().downcast_ref::<StringColumn>()?.value(0).to_vec()));
    Ok(text.unwrap_or_default())
}
