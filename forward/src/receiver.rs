//! The side that has the tables. It trusts nothing that a request says.

use std::collections::HashMap;
use std::sync::Arc;

use grainlog_engine::{Mark, MarkChange};
use grainlog_ingest::{Batch, Column, Fill, HoldingCatalog, is_type_of_new_column};
use grainlog_protocol::Data;
use grainlog_sql::{OpenWrite, TableVersion, TableWriter};
use grainlog_types::{Block, Field, Result};

use crate::message::{
    BlockHead, NamedType, Opening, Receipt, RejectedLine, Request, Step, TableAnswer, TableColumn, TableMark, encode,
    read_block, unreadable,
};

/// A table keeps its marks in its manifest, which is written again at every flush.
const MAX_MARK_BYTES: usize = 128;
/// Rows with no values cost their sender nothing, and the table's expressions still make columns for them.
const MAX_EMPTY_ROWS: usize = 8 << 20;
/// A block may decode to far more than its bytes, so the writer gets to count them whenever they take this much.
const PART_BYTES: usize = 8 << 20;

/// Answers the requests of one connection.
pub struct WriteReceiver {
    writer: Arc<TableWriter>,
    unfinished: Option<UnfinishedWrite>,
}

struct UnfinishedWrite {
    write: OpenWrite,
    /// By name, the last two versions of each table with their numbers. A sender that learns of a new version hands
    /// over its rows for the one before, and needs no older one.
    tables: HashMap<String, Vec<(u64, TableVersion)>>,
    version_count: u64,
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
    pub fn answer(&mut self, request: &[u8]) -> Result<Vec<u8>> {
        let earlier = self.unfinished.take();
        let (request, blocks) = Request::from_bytes(request)?;
        let (opening, step) = match request {
            Request::Write { opening, step } => (opening, step),
            Request::Marks { database, table, keys } => {
                let marks = self.writer.marks(&database, table.as_deref(), &keys).into_iter();
                return encode(&Vec::from_iter(marks.map(|(table, Mark { key, value })| TableMark {
                    table,
                    key,
                    value,
                })));
            }
        };
        let opened = opening.map(|Opening { database, source }| UnfinishedWrite {
            write: self.writer.open_request(&database, source),
            tables: HashMap::new(),
            version_count: 0,
        });
        let mut write = opened.or(earlier).ok_or_else(|| unreadable("its write has ended"))?;
        match step {
            Step::Table { name, wanted } => encode(&self.unfinished.insert(write).table(name, wanted)?),
            Step::Hold { table, version, blocks: heads } => {
                let failed = write.hold(&table, version, heads, blocks)?;
                self.unfinished = Some(write);
                encode(&failed)
            }
            Step::Store { marks, rejected } => encode(&write.store(marks, &rejected)?),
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
        let columns = self.write.columns(&table).iter().map(TableColumn::of).collect();
        let known = self.tables.entry(name).or_default();
        if let Some((version, _)) = known.last().filter(|(_, latest)| *latest == table) {
            return Ok(TableAnswer { version: *version, columns });
        }
        self.version_count += 1;
        known.drain(..known.len().saturating_sub(1));
        known.push((self.version_count, table));
        Ok(TableAnswer { version: self.version_count, columns })
    }

    fn hold(
        &mut self,
        name: &str,
        version: u64,
        heads: Vec<BlockHead>,
        mut blocks: &[u8],
    ) -> Result<Vec<(usize, String)>> {
        let known = self.tables.get(name).into_iter().flatten().find(|(known, _)| *known == version);
        let (_, table) = known.ok_or_else(|| unreadable("its table is not one that it asked for"))?;
        let columns = self.write.columns(table);
        let (mut heads, mut failed, mut first) = (heads.into_iter().peekable(), Vec::new(), 0);
        while heads.peek().is_some() {
            let (mut part, mut bytes) = (Vec::new(), 0);
            while let Some(head) = heads.next_if(|_| bytes < PART_BYTES) {
                let batch = checked_batch(head, read_block(&mut blocks)?, &columns)?;
                bytes += batch.block.columns.iter().map(|column| column.get_array_memory_size()).sum::<usize>();
                part.push(batch);
            }
            failed.extend(self.write.hold(table, &part)?.into_iter().map(|row| (first + row.number, row.reason)));
            first += part.iter().map(|batch| batch.block.rows).sum::<usize>();
        }
        Ok(failed)
    }

    fn store(mut self, marks: Vec<(TableMark, Option<Vec<u8>>)>, rejected: &[RejectedLine]) -> Result<Receipt> {
        // The engine keeps the key 0 for itself.
        if marks.iter().any(|(mark, _)| mark.key == 0 || mark.value.len() > MAX_MARK_BYTES) {
            return Err(unreadable("it has a mark that no table can keep"));
        }
        let marks = marks.into_iter().map(|(TableMark { table, key, value }, replaces)| {
            (table, MarkChange { mark: Mark { key, value }, replaces })
        });
        rejected.iter().for_each(|line| self.write.reject_line(&line.table, &line.reason, line.excerpt.as_bytes()));
        let spilled = self.write.spilled();
        self.write.store_marked(&marks.collect())?;
        self.write.commit()?;
        Ok(Receipt { spilled, expired_rows: self.write.expired_rows() })
    }
}

fn checked_batch(head: BlockHead, Data { fields, block }: Data, columns: &[Column]) -> Result<Batch> {
    let suits = |(position, field): (&usize, &Field)| {
        columns.get(*position).is_some_and(|column| column.fill != Fill::AlwaysComputed && column.field == *field)
    };
    let has_its_rows = if fields.is_empty() { head.rows <= MAX_EMPTY_ROWS } else { head.rows == block.rows };
    if !has_its_rows || head.columns.len() != fields.len() || !head.columns.iter().zip(&*fields).all(suits) {
        return Err(unreadable("a block does not match its table"));
    }
    Ok(Batch { columns: head.columns, block: Block { columns: block.columns, rows: head.rows } })
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Int64Array};
    use grainlog_engine::Engine;
    use grainlog_sql::Database;
    use grainlog_types::ColumnType;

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

        /// Begins a write to the table `t`, and gives the position of its column `n`.
        fn begin(&mut self, ty: ColumnType) -> Result<usize> {
            let opening = Some(Opening { database: "default".into(), source: "test".into() });
            let step = Step::Table { name: "t".into(), wanted: vec![NamedType::of(&Field::new("n", ty))] };
            let answer: TableAnswer = decode(&self.receiver.answer(&Request::Write { opening, step }.to_bytes([])?)?)?;
            // The last is `_seq`.
            Ok(answer.columns.len() - 2)
        }

        fn hold(&mut self, position: usize, ty: ColumnType) -> Result<Vec<u8>> {
            let values: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
            let data = Data { fields: [Field::new("n", ty)].into(), block: Block::new(vec![values]) };
            let blocks = vec![BlockHead { columns: vec![position], rows: 2 }];
            let step = Step::Hold { table: "t".into(), version: 1, blocks };
            self.receiver.answer(&Request::Write { opening: None, step }.to_bytes([data])?)
        }

        fn store(&mut self, key: u128) -> Result<Vec<u8>> {
            let marks = vec![(TableMark { table: "t".into(), key, value: vec![1] }, None)];
            let step = Step::Store { marks, rejected: Vec::new() };
            self.receiver.answer(&Request::Write { opening: None, step }.to_bytes([])?)
        }

        fn rows_and_marks(&self) -> (u64, usize) {
            let table = self.database.engine().table("default", "t").unwrap();
            (table.snapshot().rows(), table.marks(|_| true).len())
        }
    }

    fn number() -> ColumnType {
        ColumnType::Int64.nullable()
    }

    #[test]
    fn only_a_write_that_reaches_its_end_is_stored() -> Result<()> {
        let mut fixture = Fixture::new();
        for _ in 0..2 {
            let position = fixture.begin(number())?;
            fixture.hold(position, number())?;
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
        for (offset, ty) in [(0, ColumnType::Int64), (1, number()), (1000, number())] {
            let position = fixture.begin(number())?;
            fixture.hold(position, number())?;
            assert!(fixture.hold(position + offset, ty).unwrap_err().message.contains("does not match"));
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
