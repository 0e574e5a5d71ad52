//! Making one row of those with equal keys, in a table whose [policy](crate::RowPolicy) is to sum them.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, downcast_primitive_array};
use arrow::compute::{concat, filter};
use arrow::datatypes::ArrowNativeTypeOp;
use grainlog_index::Damage;

use super::copy::{Selection, read_column};
use super::rewrite::all_rows;
use super::{Table, partition, sort};
use crate::column::{Column, Sparse, SparseColumns};
use crate::memtable::Rows;
use crate::part::{OpenPart, Part};
use crate::{ColumnSchema, Error, Result, TableSchema};

/// The columns that a table sums.
struct Summed<'a>(Vec<&'a ColumnSchema>);

impl<'a> Summed<'a> {
    fn of(schema: &'a TableSchema) -> Self {
        Self(schema.columns.iter().filter(|column| schema.is_summed(column)).collect())
    }

    fn read(&self, read: impl Fn(&ColumnSchema) -> Result<Column>) -> Result<Vec<ArrayRef>> {
        let undecodable = |Damage(reason)| Error::Invalid(format!("Cannot decode a column to sum it: {reason}"));
        self.0.iter().map(|column| read(column)?.into_arrow(&column.ty).map_err(undecodable)).collect()
    }

    /// Leaves out the groups whose sums are all zero. As in ClickHouse, a Nullable column's zero is NULL.
    fn without_zeros(&self, mut first_rows: Vec<u32>, sums: Vec<ArrayRef>) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let mut stays = vec![sums.is_empty(); first_rows.len()];
        for (column, sums) in self.0.iter().zip(&sums) {
            let counts: Box<dyn Fn(usize) -> bool> = downcast_primitive_array! {
                sums => Box::new(move |row| if column.ty.is_nullable() { sums.is_valid(row) } else { !sums.value(row).is_zero() }),
                _ => Box::new(|_| true)
            };
            stays.iter_mut().enumerate().for_each(|(row, stays)| *stays |= counts(row));
        }
        let mut each = stays.iter();
        first_rows.retain(|_| each.next() == Some(&true));
        let stays = BooleanArray::from(stays);
        Ok((first_rows, sums.iter().map(|sums| filter(sums, &stays).map_err(kernel_failed)).collect::<Result<_>>()?))
    }

    fn stored(&self, sums: &[ArrayRef]) -> Result<SparseColumns> {
        let columns = self.0.iter().zip(sums);
        columns.map(|(column, sums)| Ok((column.id, Sparse::compact(Column::from_arrow(sums, &column.ty)?)))).collect()
    }
}

fn kernel_failed(error: arrow::error::ArrowError) -> Error {
    Error::Condition(error.into())
}

/// The sum of each group of rows, which wraps in the column's own type. It is NULL if all its values are.
fn sums_of(values: &ArrayRef, groups: &[Range<usize>]) -> Result<ArrayRef> {
    fn of<T: ArrowPrimitiveType>(values: &PrimitiveArray<T>, groups: &[Range<usize>]) -> ArrayRef {
        let sum = |rows: &Range<usize>| {
            rows.clone()
                .filter(|&row| values.is_valid(row))
                .map(|row| values.value(row))
                .reduce(T::Native::add_wrapping)
        };
        Arc::new(groups.iter().map(sum).collect::<PrimitiveArray<T>>().with_data_type(values.data_type().clone()))
    }
    downcast_primitive_array! {
        values => Ok(of(values, groups)),
        other => Err(Error::Invalid(format!("Values that are held as {other} cannot be summed")))
    }
}

fn joined(pieces: &[ArrayRef]) -> Result<ArrayRef> {
    concat(&Vec::from_iter(pieces.iter().map(AsRef::as_ref))).map_err(kernel_failed)
}

/// The rows of a write from `start` on, with one for each key in each of its batches.
pub(super) fn sum_write(write: &[Rows], mut start: u64, schema: &TableSchema) -> Result<Vec<Rows>> {
    let summed = write.iter().map(|rows| {
        let left_out = start.min(rows.len.into());
        start -= left_out;
        sum_batch(rows, left_out as u32, schema)
    });
    summed.filter(|summed| !matches!(summed, Ok(Rows { len: 0, .. }))).collect()
}

fn sum_batch(write: &Rows, start: u32, schema: &TableSchema) -> Result<Rows> {
    let dense = |id| Ok(write.dense(id, schema.layout(id)?));
    let keys = schema.partition_by.iter().chain(&schema.order_by).map(|&id| dense(id).map(|key| key.into_owned()));
    let mut order = Vec::from_iter(start..write.len);
    let mut groups = Vec::from_iter(Some(0..order.len()).filter(|all| !all.is_empty()));
    sort::refine(&mut order, &mut groups, &keys.collect::<Result<Vec<_>>>()?);
    let summed = Summed::of(schema);
    let values = summed.read(|column| Ok(dense(column.id)?.take(&order)))?;
    let sums = values.iter().map(|values| sums_of(values, &groups)).collect::<Result<_>>()?;
    let (first_rows, sums) = summed.without_zeros(groups.iter().map(|rows| order[rows.start]).collect(), sums)?;
    let mut columns = summed.stored(&sums)?;
    for &(id, _) in write.columns.iter().filter(|(id, _)| schema.column(*id).is_none_or(|it| !schema.is_summed(it))) {
        columns.push((id, Sparse::compact(dense(id)?.take(&first_rows))));
    }
    Ok(Rows { len: first_rows.len() as u32, columns })
}

/// Goes through a part a granule at a time. A group belongs to the granule that has its first row.
struct PartSums<'a> {
    part: &'a OpenPart,
    schema: &'a TableSchema,
    summed: &'a Summed<'a>,
}

impl PartSums<'_> {
    /// For each granule, the first rows of the groups that stay, and their sums.
    fn granules(&self) -> impl Iterator<Item = Result<(Selection, Vec<ArrayRef>)>> {
        let (mut later, mut last_key) = (all_rows(self.part), None);
        std::iter::from_fn(move || {
            let granule = later.next()?;
            Some(self.sum_granule(granule, later.clone(), &mut last_key))
        })
    }

    fn sum_granule(
        &self,
        granule: Selection,
        later: impl Iterator<Item = Selection>,
        last_key: &mut Option<Vec<u8>>,
    ) -> Result<(Selection, Vec<ArrayRef>)> {
        let mut groups: Vec<Range<usize>> = Vec::new();
        for (row, key) in self.keys(&granule)?.into_iter().enumerate() {
            if last_key.as_ref() != Some(&key) {
                groups.push(row..row);
                *last_key = Some(key);
            }
            groups.last_mut().into_iter().for_each(|group| group.end += 1);
        }
        let mut pieces: Vec<_> = self.values(&granule)?.into_iter().map(|values| vec![values]).collect();
        // The last group may go on. Each later granule's share of it becomes one more row of this one.
        if let Some(last) = groups.last_mut() {
            for (at, mut rows) in later {
                let keys = self.keys(&(at, rows.clone()))?;
                let share = 0..keys.iter().take_while(|key| last_key.as_ref() == Some(key)).count();
                if !share.is_empty() {
                    rows.truncate(share.end);
                    for (pieces, values) in pieces.iter_mut().zip(self.values(&(at, rows))?) {
                        pieces.push(sums_of(&values, std::slice::from_ref(&share))?);
                    }
                    last.end += 1;
                }
                if share.end < keys.len() {
                    break;
                }
            }
        }
        let sums = pieces.iter().map(|pieces| sums_of(&joined(pieces)?, &groups)).collect::<Result<_>>()?;
        let (first_rows, sums) =
            self.summed.without_zeros(groups.iter().map(|rows| rows.start as u32).collect(), sums)?;
        Ok(((granule.0, first_rows), sums))
    }

    /// With the partition, in which the rows of a mixed part differ.
    fn keys(&self, rows: &Selection) -> Result<Vec<Vec<u8>>> {
        let ids = self.schema.partition_by.iter().chain(&self.schema.order_by);
        let columns = ids.map(|&id| read_column(self.part, id, self.schema.layout(id)?, std::slice::from_ref(rows)));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        Ok((0..rows.1.len()).map(|row| partition::key(&columns, row)).collect())
    }

    fn values(&self, rows: &Selection) -> Result<Vec<ArrayRef>> {
        let read = |column: &ColumnSchema| {
            read_column(self.part, column.id, self.schema.layout(column.id)?, std::slice::from_ref(rows))
        };
        self.summed.read(read)
    }
}

impl Table {
    /// Replaces a part with one that has a row for each key, if the table sums and that is fewer. The caller holds
    /// `merging`.
    pub(super) fn sum_part(&self, part: &Arc<Part>, gives_way: &dyn Fn() -> bool) -> Result<()> {
        let schema = self.schema();
        if !schema.row_policy.sums() {
            return Ok(());
        }
        let summed = Summed::of(&schema);
        let sums = PartSums { part: part.open()?, schema: &schema, summed: &summed };
        let granules = sums.granules().zip(all_rows(sums.part));
        let shrinks =
            |(summed, (_, all)): (Result<(Selection, _)>, Selection)| summed.map(|((_, kept), _)| kept != all);
        if !granules.map(shrinks).find(|shrinks| !matches!(shrinks, Ok(false))).unwrap_or(Ok(false))? {
            return Ok(());
        }
        // The sums of the rows that have been chosen and not yet written.
        let waiting = RefCell::new(vec![Vec::new(); summed.0.len()]);
        let kept = sums.granules().map(|granule| {
            let (kept, sums) = granule?;
            waiting.borrow_mut().iter_mut().zip(sums).for_each(|(waiting, sums)| waiting.push(sums));
            Ok(kept)
        });
        let next_sums = |rows: u32, _: &[Selection]| {
            let mut taken = Vec::new();
            for waiting in waiting.borrow_mut().iter_mut() {
                let (all, rows) = (joined(waiting)?, rows as usize);
                *waiting = vec![all.slice(rows, all.len() - rows)];
                taken.push(all.slice(0, rows));
            }
            summed.stored(&taken)
        };
        let copy = self.copy_part(part, kept, (&schema, &next_sums), gives_way)?;
        self.replace_parts(std::slice::from_ref(part), Vec::from_iter(copy))
    }
}
