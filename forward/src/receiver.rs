//! The side that has the tables. It trusts nothing that a request says.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use grainlog_engine::Mark;
use grainlog_ingest::{
    Batch, BatchColumn, Column, ColumnOrigin, HoldingCatalog, TableState, Tables, Widening, is_type_of_new_column,
};
use grainlog_protocol::Data;
use grainlog_sql::{OpenWrite, Sender, TableVersion, TableWriter};
use grainlog_types::Result;

use crate::message::{
    BatchHead, ColumnHead, Manner, NamedType, Opening, Receipt, RejectedLine, Request, Step, TableAnswer, TableColumn,
    TableMark, TableMarkChange, TableName, encode, read_block, unreadable,
};

/// A table keeps its marks in its manifest, which is written again at every flush.
const MAX_MARK_BYTES: usize = 1024;
/// Rows with no values cost their sender nothing, and the table's expressions still make columns for them.
const MAX_BATCH_ROWS: usize = 1 << 20;
/// A block may decode to far more than its bytes, and the writer counts a batch only when it has all of it. A sender's
/// batches take about 8 MiB.
const MAX_BATCH_BYTES: usize = 256 << 20;

/// Answers the requests of one connection.
pub struct WriteReceiver {
    writer: Arc<TableWriter>,
    unfinished: Option<UnfinishedWrite>,
}

struct UnfinishedWrite {
    write: OpenWrite,
    manner: Manner,
    /// By name, the last two versions of each table. A sender that learns of a new version hands over its rows for the
    /// one before, and needs no older one.
    tables: HashMap<String, Vec<KnownTable>>,
    version_count: u64,
}

struct KnownTable {
    version: u64,
    table: TableVersion,
    /// Those that the sender has asked for, by id.
    columns: HashMap<u32, Column>,
}

impl WriteReceiver {
    /// With no write begun.
    pub fn new(writer: Arc<TableWriter>) -> Self {
        Self { writer, unfinished: None }
    }

    /// Whether a write has been begun and not stored. It holds memory that other writers may be waiting for.
    pub fn is_within_write(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Drops any write that has not been stored.
    pub fn abandon(&mut self) {
        self.unfinished = None;
    }

    /// Gives the bytes of the answer. A failure ends the write, so that no mark can be stored with only some of its
    /// rows. The one exception is a table that is refused, which costs only the row that asked for it.
    pub fn answer(&mut self, request: &[u8], sender: &Sender) -> Result<Vec<u8>> {
        let earlier = self.unfinished.take();
        let (request, blocks) = Request::from_bytes(request)?;
        let (opening, step) = match request {
            Request::Write { opening, step } => (opening, step),
            Request::Marks { database, table, keys } => {
                let marks = self.writer.marks(&sender.user, &database, table.as_deref(), &keys).into_iter();
                return encode(&Vec::from_iter(marks.map(|(table, Mark { key, value })| TableMark {
                    table,
                    key,
                    value,
                })));
            }
        };
        let opened = opening.map(|Opening { database, source, manner }| UnfinishedWrite {
            write: match manner {
                Manner::Stream => self.writer.open_stream(sender.clone(), &database, source).into_write(),
                Manner::Piece | Manner::Request => self.writer.open_request(sender.clone(), &database, source),
            },
            manner,
            tables: HashMap::new(),
            version_count: 0,
        });
        let mut write = opened.or(earlier).ok_or_else(|| unreadable("its write has ended"))?;
        match step {
            Step::Table { name, wanted } => encode(&self.unfinished.insert(write).table(name, wanted)?),
            Step::Widen { table, to } => encode(&write.widen(table, to)?).inspect(|_| self.unfinished = Some(write)),
            Step::Columns { table, names } => {
                encode(&write.columns(&table, &names)?).inspect(|_| self.unfinished = Some(write))
            }
            Step::Hold(head) => encode(&write.hold(head, blocks)?).inspect(|_| self.unfinished = Some(write)),
            Step::Append { batch, rejected } => {
                encode(&write.append(batch, blocks, &rejected)?).inspect(|_| self.unfinished = Some(write))
            }
            Step::Store { marks, digest, rejected } => {
                let receipt = write.store(marks, digest, &rejected)?;
                self.unfinished = Some(write).filter(|write| write.manner != Manner::Piece);
                encode(&receipt)
            }
        }
    }
}

impl UnfinishedWrite {
    fn table(&mut self, name: String, wanted: Vec<NamedType>) -> Result<TableAnswer> {
        let wanted = wanted.into_iter().map(NamedType::into_field).collect::<Result<Vec<_>>>()?;
        // Any other column is for ALTER to add, which needs more rights than sending rows does.
        if !wanted.iter().all(|field| is_type_of_new_column(&field.ty)) {
            return Err(unreadable("it asks for a column of a type that ingest does not make"));
        }
        let table = self.write.table(&name, &wanted)?;
        Ok(self.note(name, table))
    }

    fn widen(&mut self, name: TableName, to: NamedType) -> Result<Option<TableAnswer>> {
        let (known, to) = (known(&mut self.tables, &name)?, to.into_field()?);
        Ok(match self.write.widen(&known.table, &to)? {
            Widening::Refused => None,
            Widening::Overtaken(table) => Some(self.note(name.name, table)),
            Widening::Done(table) => {
                known.columns.extend(self.write.column(&table, &to.name)?.map(|column| (column.id, column)));
                known.table = table;
                Some(TableAnswer::of(known.version, &known.table))
            }
        })
    }

    /// Remembers the latest state of a table.
    fn note(&mut self, name: String, table: TableVersion) -> TableAnswer {
        let known = self.tables.entry(name).or_default();
        if let Some(latest) = known.last_mut().filter(|latest| table.extends(&latest.table)) {
            latest.table = table;
            return TableAnswer::of(latest.version, &latest.table);
        }
        self.version_count += 1;
        known.drain(..known.len().saturating_sub(1));
        let answer = TableAnswer::of(self.version_count, &table);
        known.push(KnownTable { version: self.version_count, table, columns: HashMap::new() });
        answer
    }

    fn columns(&mut self, name: &TableName, names: &[String]) -> Result<Vec<Option<TableColumn>>> {
        let KnownTable { table, columns, .. } = known(&mut self.tables, name)?;
        let find = |name: &String| {
            let found = self.write.column(table, name)?;
            let answer = found.as_ref().map(TableColumn::of);
            columns.extend(found.map(|column| (column.id, column)));
            Ok(answer)
        };
        names.iter().map(find).collect()
    }

    fn hold(&mut self, head: BatchHead, blocks: &[u8]) -> Result<Vec<(usize, String)>> {
        let (table, batch) = self.read_batch(head, blocks)?;
        Ok(self.write.hold(&table, batch)?.into_iter().map(|row| (row.number, row.reason)).collect())
    }

    fn append(&mut self, head: Option<BatchHead>, blocks: &[u8], rejected: &[RejectedLine]) -> Result<usize> {
        self.reject(rejected);
        match head.map(|head| self.read_batch(head, blocks)).transpose()? {
            Some((table, batch)) => self.write.store_batch(&table, batch)?,
            None => self.write.store()?,
        }
        Ok(self.write.step_bytes())
    }

    fn reject(&mut self, lines: &[RejectedLine]) {
        lines.iter().for_each(|line| self.write.reject_line(&line.table, &line.reason, line.excerpt.as_bytes()));
    }

    fn read_batch(&mut self, head: BatchHead, mut blocks: &[u8]) -> Result<(TableVersion, Batch)> {
        let (known, BatchHead { rows, columns: heads, .. }) = (known(&mut self.tables, &head.table)?, head);
        let (mut columns, mut ids, mut bytes) = (Vec::new(), HashSet::new(), 0);
        for head in heads {
            let given = checked_column(head, read_block(&mut blocks)?, rows, &known.columns);
            let given = given.filter(|given| ids.insert(given.column.id));
            let given = given.ok_or_else(|| unreadable("a block does not match its table"))?;
            bytes += given.values.get_array_memory_size();
            columns.push(given);
            if bytes > MAX_BATCH_BYTES {
                break;
            }
        }
        if rows > MAX_BATCH_ROWS || bytes > MAX_BATCH_BYTES {
            return Err(unreadable("its batch is too large"));
        }
        Ok((known.table.clone(), Batch { rows, columns }))
    }

    fn store(
        &mut self,
        marks: Vec<TableMarkChange>,
        digest: Option<u128>,
        rejected: &[RejectedLine],
    ) -> Result<Receipt> {
        // The engine keeps the key 0 for itself.
        if marks.iter().any(|TableMarkChange { mark, .. }| mark.key == 0 || mark.value.len() > MAX_MARK_BYTES) {
            return Err(unreadable("it has a mark that no table can keep"));
        }
        // The rows stay in their file, so it is better to stop than to pass over them.
        if self.manner == Manner::Piece {
            self.write.check_nothing_denied()?;
        }
        self.reject(rejected);
        let spilled = self.write.spilled();
        match digest {
            Some(digest) => self.write.store_once(digest)?,
            None => self.write.store_marked(&marks.into_iter().map(TableMarkChange::into_change).collect())?,
        }
        self.write.commit()?;
        Ok(Receipt::of(&self.write, spilled))
    }
}

fn known<'a>(tables: &'a mut HashMap<String, Vec<KnownTable>>, name: &TableName) -> Result<&'a mut KnownTable> {
    let known = tables.get_mut(&name.name).into_iter().flatten().find(|known| known.version == name.version);
    known.ok_or_else(|| unreadable("its table is not one that it asked for"))
}

/// `None` unless the values suit one of `columns`, and a batch of so many rows.
fn checked_column(
    head: ColumnHead,
    data: Data,
    batch_rows: usize,
    columns: &HashMap<u32, Column>,
) -> Option<BatchColumn> {
    let ([field], [values]) = (&*data.fields, &*data.block.columns) else { return None };
    let column = columns.get(&head.id).filter(|column| column.origin != ColumnOrigin::Computed)?;
    let has_its_rows = head.rows.as_ref().map_or(values.len() == batch_rows, |rows| {
        rows.len() == values.len()
            && rows.is_sorted_by(|row, next| row < next)
            && rows.last().is_none_or(|last| (*last as usize) < batch_rows)
    });
    let suits = has_its_rows && values.null_count() == 0 && column.ty == field.ty;
    suits.then(|| BatchColumn { column: column.clone(), rows: head.rows, values: values.clone() })
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Int64Array};
    use grainlog_engine::{Engine, MarkChange};
    use grainlog_sql::Database;
    use grainlog_types::{Block, ColumnType, Field};

    use super::*;
    use crate::message::decode;

    struct Fixture {
        receiver: WriteReceiver,
        database: Arc<Database>,
        _folder: tempfile::TempDir,
    }

    impl Fixture {
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            let database = Database::new(Engine::open(folder.path()).unwrap()).unwrap();
            Self { receiver: WriteReceiver::new(database.writer().clone()), database, _folder: folder }
        }

        fn ask(&mut self, step: Step, blocks: Vec<Data>) -> Result<Vec<u8>> {
            self.receiver.answer(&Request::Write { opening: None, step }.to_bytes(blocks)?, &Sender::default())
        }

        /// Begins a write to the table `t`, and gives the id of its column `n`.
        fn begin(&mut self, ty: ColumnType) -> Result<u32> {
            let opening = Some(Opening { database: "default".into(), source: "test".into(), manner: Manner::Piece });
            let step = Step::Table { name: "t".into(), wanted: vec![NamedType::of(&Field::new("n", ty))] };
            self.receiver.answer(&Request::Write { opening, step }.to_bytes([])?, &Sender::default())?;
            let step = Step::Columns { table: table(), names: vec!["n".into(), "_seq".into()] };
            let mut columns: Vec<Option<TableColumn>> = decode(&self.ask(step, Vec::new())?)?;
            Ok(columns.remove(0).unwrap().into_column()?.id)
        }

        /// Two values, for a batch of two rows.
        fn hold(&mut self, id: u32, ty: ColumnType, rows: Option<Vec<u32>>) -> Result<Vec<u8>> {
            let values: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
            let data = Data { fields: [Field::new("", ty)].into(), block: Block::new(vec![values]) };
            self.ask(
                Step::Hold(BatchHead { table: table(), rows: 2, columns: vec![ColumnHead { id, rows }] }),
                vec![data],
            )
        }

        fn store(&mut self, key: u128) -> Result<Vec<u8>> {
            let marks = vec![TableMarkChange::of(("t".into(), MarkChange::new(Mark { key, value: vec![1] }, None)))];
            self.ask(Step::Store { marks, digest: None, rejected: Vec::new() }, Vec::new())
        }

        fn rows_and_marks(&self) -> (u64, usize) {
            let table = self.database.engine().table("default", "t").unwrap();
            (table.snapshot().rows(), table.marks(|_| true).len())
        }
    }

    fn table() -> TableName {
        TableName { name: "t".into(), version: 1 }
    }

    fn number() -> ColumnType {
        ColumnType::Int64.nullable()
    }

    #[test]
    fn only_a_write_that_reaches_its_end_is_stored() -> Result<()> {
        let mut fixture = Fixture::new();
        for _ in 0..2 {
            let id = fixture.begin(number())?;
            fixture.hold(id, number(), None)?;
        }
        assert_eq!(fixture.rows_and_marks(), (0, 0));
        fixture.store(7)?;
        assert_eq!(fixture.rows_and_marks(), (2, 1));
        assert!(!fixture.receiver.is_within_write());
        Ok(())
    }

    #[test]
    fn a_block_that_does_not_match_its_table_ends_the_write() -> Result<()> {
        let mut fixture = Fixture::new();
        let n = fixture.begin(number())?;
        let wrong_rows = [vec![0], vec![1, 1], vec![1, 0], vec![0, 2]].map(|rows| (n, number(), Some(rows)));
        let wrong_columns = [(n, ColumnType::Int64), (0, number()), (1000, number())].map(|(id, ty)| (id, ty, None));
        for (wrong_id, ty, rows) in wrong_columns.into_iter().chain(wrong_rows) {
            let id = fixture.begin(number())?;
            fixture.hold(id, number(), None)?;
            assert!(fixture.hold(wrong_id, ty, rows).unwrap_err().message.contains("does not match"));
            assert!(fixture.store(7).unwrap_err().message.contains("has ended"));
        }
        assert_eq!(fixture.rows_and_marks(), (0, 0));
        Ok(())
    }

    #[test]
    fn a_sender_gets_no_other_types_and_not_the_engines_own_mark() -> Result<()> {
        let mut fixture = Fixture::new();
        assert!(fixture.begin(ColumnType::Array(number().into())).unwrap_err().message.contains("does not make"));
        fixture.begin(number())?;
        assert!(fixture.store(0).unwrap_err().message.contains("no table can keep"));
        Ok(())
    }
}
