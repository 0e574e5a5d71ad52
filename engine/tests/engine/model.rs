//! A table beside a plain list of its rows, which answers any request with no index and no shortcut.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, LargeBinaryBuilder, MapBuilder};
use arrow::datatypes::{DataType, Float64Type, Int64Type, UInt64Type};
use grainlog_engine::{
    Batch, ColumnRole, Engine, IndexKind, OpaqueCondition, ReadCounts, ReadProgress, ReadRequest, Result, SortKey,
    Table, TableSchema,
};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Predicate};
use grainlog_types::{Block, ColumnType, StringColumn};
use tempfile::TempDir;

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Null,
    Int(i64),
    Float(f64),
    Text(String),
}

/// As stored: NaN equals itself, and -0 differs from 0.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            (Self::Text(a), Self::Text(b)) => a == b,
            _ => false,
        }
    }
}

pub(crate) type Row = Vec<Value>;

pub(crate) fn schema(columns: &[(&str, &[IndexKind])], order_by: &[u32], granule_rows: u32) -> TableSchema {
    let mut schema = TableSchema::default();
    for (number, (ty, indexes)) in columns.iter().enumerate() {
        schema.add_column(&format!("c{number}"), ty.parse().unwrap(), ColumnRole::Plain, indexes.to_vec());
    }
    schema.order_by = order_by.iter().copied().map(ColumnId).collect();
    schema.granule_rows = granule_rows;
    schema
}

pub(crate) fn request(columns: &[u32], predicate: Predicate) -> ReadRequest {
    let columns = columns.iter().copied().map(ColumnId).collect();
    ReadRequest::new(columns, predicate)
}

pub(crate) fn key(column: u32, descending: bool) -> SortKey {
    SortKey { column: ColumnId(column), descending, nulls_first: false }
}

pub(crate) const EVERY_ROW: Predicate = Predicate::Constant(Some(true));

pub(crate) struct Model {
    pub(crate) engine: Arc<Engine>,
    pub(crate) table: Arc<Table>,
    /// Indexed by column id, so `_seq` comes first.
    pub(crate) rows: Vec<Row>,
    pub(crate) folder: TempDir,
}

impl Model {
    pub(crate) fn new(schema: TableSchema) -> Self {
        let folder = TempDir::new().unwrap();
        let engine = Engine::open(folder.path()).unwrap();
        let table = engine.create_table("default", "t", schema).unwrap();
        Self { engine, table, rows: Vec::new(), folder }
    }

    /// Drops the engine with no flush, as a kill would, lets `meddle` at the table's folder, and opens it again.
    pub(crate) fn reopen(self, meddle: impl FnOnce(&Path)) -> Result<Self> {
        let table_folder = self.table_folder();
        let Self { engine, table, rows, folder } = self;
        drop((engine, table));
        meddle(&table_folder);
        let engine = Engine::open(folder.path())?;
        Ok(Self { table: engine.table("default", "t")?, engine, rows, folder })
    }

    pub(crate) fn table_folder(&self) -> PathBuf {
        self.folder.path().join("tables/1")
    }

    /// The rows hold the table's first columns. The rest must be Nullable.
    pub(crate) fn insert(&mut self, rows: Vec<Row>) {
        self.table.commit(self.table.append(&[batch(&self.table.schema(), &rows)]).unwrap()).unwrap();
        self.remember(rows);
    }

    pub(crate) fn remember(&mut self, rows: Vec<Row>) {
        for row in rows {
            self.rows.push([vec![Value::Int(self.rows.len() as i64)], row].concat());
        }
    }

    /// Checks every column of every row.
    pub(crate) fn verify(&self) {
        let everything = everything(&self.table);
        assert_eq!(read(&self.table, everything.clone()).unwrap().0, self.expected(&everything));
    }

    /// With no order, the rows come in order of arrival.
    pub(crate) fn expected(&self, request: &ReadRequest) -> Vec<Row> {
        let mut rows: Vec<_> = self.rows.iter().filter(|row| truth(&request.predicate, row) == Some(true)).collect();
        if let Some(first) = request.order.first() {
            let ties = self.table.schema().order_by.clone().into_iter().chain([ColumnId::SEQ]);
            let ties =
                ties.map(|column| SortKey { column, descending: first.descending, nulls_first: first.descending });
            let keys: Vec<_> = request.order.iter().copied().chain(ties).collect();
            rows.sort_by(|a, b| keys.iter().map(|key| order(key, a, b)).find(|order| order.is_ne()).unwrap());
        }
        let page = rows.into_iter().skip(request.offset as usize).take(request.limit.unwrap_or(u64::MAX) as usize);
        page.map(|row| request.columns.iter().map(|&id| cell(row, id).clone()).collect()).collect()
    }
}

pub(crate) fn everything(table: &Table) -> ReadRequest {
    let columns: Vec<_> = (0..=table.schema().columns.len() as u32).collect();
    ReadRequest { order: vec![key(0, false)], ..request(&columns, EVERY_ROW) }
}

pub(crate) fn batch(schema: &TableSchema, rows: &[Row]) -> Batch {
    let columns = schema.columns.iter().take(rows[0].len()).collect::<Vec<_>>();
    let arrays = columns.iter().enumerate().map(|(position, column)| {
        macro_rules! collect {
            ($array:ty, $variant:ident) => {{
                let value =
                    |row: &Row| if let Value::$variant(value) = row[position].clone() { Some(value) } else { None };
                Arc::new(rows.iter().map(value).collect::<$array>()) as ArrayRef
            }};
        }
        match column.ty.base() {
            ColumnType::Int64 => collect!(Int64Array, Int),
            ColumnType::Float64 => collect!(Float64Array, Float),
            ColumnType::Map(..) => maps(collect!(StringColumn, Text).as_binary()),
            _ => collect!(StringColumn, Text),
        }
    });
    Batch::dense(columns.iter().map(|column| column.id).collect(), Block::new(arrays.collect()))
}

/// Each text is the entries of a Map of Strings, as in `a=1,b=2`.
fn maps(texts: &StringColumn) -> ArrayRef {
    let mut maps = MapBuilder::new(None, LargeBinaryBuilder::new(), LargeBinaryBuilder::new());
    for text in texts.iter().map(|text| str::from_utf8(text.unwrap()).unwrap()) {
        for (key, value) in text.split(',').filter_map(|entry| entry.split_once('=')) {
            maps.keys().append_value(key);
            maps.values().append_value(value);
        }
        maps.append(true).unwrap();
    }
    Arc::new(maps.finish())
}

pub(crate) fn read(table: &Table, request: ReadRequest) -> Result<(Vec<Row>, ReadCounts)> {
    let progress = Arc::new(ReadProgress::default());
    let mut rows = Vec::new();
    for block in table.snapshot().read(request, vec![Arc::new(IsEven)], progress.clone())? {
        let block = block?;
        assert!(block.rows > 0);
        rows.extend((0..block.rows).map(|row| block.columns.iter().map(|column| value(column, row)).collect::<Row>()));
    }
    Ok((rows, progress.counts()))
}

pub(crate) fn value(column: &ArrayRef, row: usize) -> Value {
    match column.data_type() {
        _ if column.is_null(row) => Value::Null,
        DataType::UInt64 => Value::Int(column.as_primitive::<UInt64Type>().value(row) as i64),
        DataType::Int64 => Value::Int(column.as_primitive::<Int64Type>().value(row)),
        DataType::Float64 => Value::Float(column.as_primitive::<Float64Type>().value(row)),
        _ => Value::Text(String::from_utf8_lossy(column.as_binary::<i64>().value(row)).into()),
    }
}

/// `Predicate::Opaque(0)`: whether the first column, an Int64, is even.
pub(crate) struct IsEven;

impl OpaqueCondition for IsEven {
    fn columns(&self) -> &[ColumnId] {
        &[ColumnId(1)]
    }

    fn can_fail(&self) -> bool {
        false
    }

    fn evaluate(&self, block: &Block) -> grainlog_types::Result<BooleanArray> {
        Ok(BooleanArray::from_unary(block.columns[0].as_primitive::<Int64Type>(), |value| value % 2 == 0))
    }
}

fn cell(row: &Row, column: ColumnId) -> &Value {
    row.get(column.0 as usize).unwrap_or(&Value::Null)
}

fn truth(predicate: &Predicate, row: &Row) -> Option<bool> {
    let junction = |children: &[Predicate], decisive: bool| {
        let truths: Vec<_> = children.iter().map(|child| truth(child, row)).collect();
        if truths.contains(&Some(decisive)) { Some(decisive) } else { (!truths.contains(&None)).then_some(!decisive) }
    };
    match predicate {
        Predicate::Constant(value) => *value,
        Predicate::Not(inner) => truth(inner, row).map(|value| !value),
        Predicate::And(children) => junction(children, false),
        Predicate::Or(children) => junction(children, true),
        Predicate::Opaque(_) => {
            if let Value::Int(value) = row[1] {
                Some(value % 2 == 0)
            } else {
                None
            }
        }
        Predicate::Column(column, test) => match (cell(row, *column), test) {
            (value, ColumnTest::IsNull) => Some(*value == Value::Null),
            (Value::Null, _) => None,
            (value, ColumnTest::In(members)) => {
                Some(members.iter().any(|member| compare(value, member) == Some(Ordering::Equal)))
            }
            (Value::Text(text), ColumnTest::Text(pattern)) => Some(pattern.matches(text.as_bytes())),
            (_, ColumnTest::Text(_) | ColumnTest::Within(..)) => panic!("a test that does not suit the column"),
            (value, ColumnTest::Compare(comparison, literal)) => {
                Some(compare(value, literal).map_or(*comparison == Comparison::NotEqual, |order| match comparison {
                    Comparison::Equal => order.is_eq(),
                    Comparison::NotEqual => order.is_ne(),
                    Comparison::Less => order.is_lt(),
                    Comparison::LessOrEqual => order.is_le(),
                    Comparison::Greater => order.is_gt(),
                    Comparison::GreaterOrEqual => order.is_ge(),
                }))
            }
        },
    }
}

/// Exact for the numbers that the tests draw.
fn compare(value: &Value, literal: &Literal) -> Option<Ordering> {
    match (value, literal) {
        (Value::Int(a), Literal::Int(b)) => Some(i128::from(*a).cmp(b)),
        (Value::Int(a), Literal::Float(b)) => (*a as f64).partial_cmp(b),
        (Value::Float(a), Literal::Int(b)) => a.partial_cmp(&(*b as f64)),
        (Value::Float(a), Literal::Float(b)) => a.partial_cmp(b),
        (Value::Text(a), Literal::Bytes(b)) => Some(a.as_bytes().cmp(b)),
        mismatch => panic!("{mismatch:?}"),
    }
}

fn order(key: &SortKey, a: &Row, b: &Row) -> Ordering {
    let class = |value: &Value| match value {
        Value::Null => 2,
        Value::Float(float) if float.is_nan() => 1,
        _ => 0,
    };
    let (a, b) = (cell(a, key.column), cell(b, key.column));
    let by_class = if key.nulls_first { class(b).cmp(&class(a)) } else { class(a).cmp(&class(b)) };
    let by_value = match (a, b) {
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        _ => Ordering::Equal,
    };
    by_class.then(if key.descending { by_value.reverse() } else { by_value })
}

/// The files of a folder that have this extension, in order of their numbers.
pub(crate) fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    paths
}

/// A time, a number, and a message that has words and variables.
pub(crate) fn log_schema(granule_rows: u32) -> TableSchema {
    let automatic = &[IndexKind::Automatic][..];
    schema(&[("Int64", &[]), ("Nullable(Int64)", automatic), ("Nullable(String)", automatic)], &[1], granule_rows)
}

pub(crate) fn log_rows(times: std::ops::Range<i64>) -> Vec<Row> {
    let row = |time: i64| {
        let message = match time % 1000 {
            777 => format!("connection refused by 10.0.0.{}", time / 1000),
            _ => format!("served request {:08x} in {} ms", time.wrapping_mul(2_654_435_761) as u32, time % 90),
        };
        vec![Value::Int(time), Value::Int(time * 7919 % 10_007), Value::Text(message)]
    };
    times.map(row).collect()
}
