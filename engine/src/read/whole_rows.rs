//! Whatever keys some rows have, at a cost that follows those rows and not their table's width.

use std::sync::LazyLock;

use arrow::array::ArrayRef;
use grainlog_index::{ColumnId, Damage, map_entries, put_bytes, put_varint};
use grainlog_types::text::{JsonWriter, Style, ValueWriter, write_json_string};

use crate::column::{Column, ColumnLayout, Sparse, SparseColumns};
use crate::segment::{GranuleId, LayoutOf, Segment};
use crate::{ColumnSchema, TableSchema};

pub(super) const UNWRITABLE: Damage = Damage("a value does not fit its type");

/// The wanted columns that the segment stores for `rows` of a granule, with their values by position among those rows.
/// It also gives about how many stored bytes that took.
pub(super) fn read(
    segment: &dyn Segment,
    at: GranuleId,
    rows: &[u32],
    wanted: &LayoutOf<'_>,
) -> Result<(SparseColumns, usize), Damage> {
    let first = segment.runs()[at.run as usize].granule(at.granule).start as u32;
    let mut columns = segment.rare_columns(at.run, &rows.iter().map(|row| first + row).collect::<Vec<_>>(), wanted)?;
    let mut stored_bytes = columns.iter().map(|(_, column)| column.values.bytes_in(0..column.values.len())).sum();
    for (id, layout) in segment.common_columns(at.run)?.into_iter().filter_map(|id| Some((id, wanted(id)?))) {
        let (page, mut values) = (segment.page(id, layout, at)?, Column::new(layout.domain));
        page.values.read(rows, &mut values)?;
        stored_bytes += page.stored_bytes;
        columns.push((id, Sparse::dense(values)));
    }
    Ok((columns, stored_bytes))
}

/// One key of the rows, ready to be written.
struct Key<'a> {
    column: &'a ColumnSchema,
    values: ArrayRef,
}

/// Appends the rows' values of [`ColumnId::ROW`] or [`ColumnId::LATER_KEYS`].
pub(super) fn append_as_text(
    segment: &dyn Segment,
    schema: &TableSchema,
    which: ColumnId,
    (at, rows): (GranuleId, &[u32]),
    out: &mut Column,
) -> Result<(), Damage> {
    let extra_column = schema.extra_column();
    let is_wanted = |column: &&ColumnSchema| match which {
        ColumnId::ROW => column.is_ordinary(),
        _ => schema.is_among_later_keys(column),
    };
    let wanted = |id| schema.column(id).filter(is_wanted).map(|column| ColumnLayout::of(&column.ty));
    let (mut columns, _) = read(segment, at, rows, &wanted)?;
    // A column that cannot be NULL has a value even in rows that were stored without it.
    for column in schema.declared_columns().filter(is_wanted).filter(|column| !column.ty.is_nullable()) {
        let layout = ColumnLayout::of(&column.ty);
        match columns.iter_mut().find(|(id, _)| *id == column.id) {
            Some((_, values)) if values.rows.is_none() => {}
            Some((_, values)) => *values = Sparse::dense(values.to_dense(rows.len(), layout).into_owned()),
            None => columns.push((column.id, Sparse::dense(Column::of_defaults(layout, rows.len())))),
        }
    }
    let extra = columns.iter().position(|(id, _)| Some(*id) == extra_column).map(|at| columns.swap_remove(at).1);
    columns.sort_by_cached_key(|(id, _)| schema.columns.position(*id));

    // For each row, its keys and where in each it has its value.
    let (mut cells, mut keys) = (vec![Vec::new(); rows.len()], Vec::new());
    for (column, values) in columns.into_iter().filter_map(|(id, values)| Some((schema.column(id)?, values))) {
        let held = (0..values.values.len()).filter(|&position| !values.values.is_null(position));
        held.for_each(|position| cells[values.row_of(position)].push((keys.len(), position)));
        keys.push(Key { column, values: values.values.into_arrow(&column.ty)? });
    }
    let extra_of = |row| {
        let stored = extra.as_ref().and_then(|extra| Some((extra, extra.positions(row..row + 1).next()?)));
        map_entries(stored.map_or(&[], |(extra, position)| extra.values.strings.get(position)))
    };
    let mut scratch = Vec::new();
    if which == ColumnId::ROW {
        let writers = keys.iter().map(|key| JsonWriter::new(&key.values, &key.column.ty, false));
        let writers = writers.collect::<Result<Vec<_>, _>>().map_err(|_| UNWRITABLE)?;
        for (row, cells) in cells.iter().enumerate() {
            let (out, mut separator) = (&mut out.strings, b'{');
            let mut start_member = |name: &[u8], out: &mut Vec<u8>| {
                out.push(std::mem::replace(&mut separator, b','));
                write_json_string(name, out);
                out.push(b':');
            };
            for &(key, position) in cells {
                start_member(keys[key].column.name.as_bytes(), &mut out.data);
                writers[key].write(position, None, &mut scratch, &mut out.data);
            }
            // An earlier value of a repeated key must not hide the one that counts.
            let mut names = LazyLock::new(|| {
                cells.iter().map(|&(key, _)| keys[key].column.name.as_bytes()).collect::<foldhash::HashSet<_>>()
            });
            for (name, value) in extra_of(row).filter(|(name, _)| LazyLock::force_mut(&mut names).insert(name)) {
                start_member(name, &mut out.data);
                write_json_string(value, &mut out.data);
            }
            out.data.extend(if separator == b'{' { &b"{}"[..] } else { b"}" });
            out.end_string();
        }
        return Ok(());
    }
    let writers = keys.iter().map(|key| ValueWriter::new(&key.values, &key.column.ty, Style::Raw));
    let writers = writers.collect::<Result<Vec<_>, _>>().map_err(|_| UNWRITABLE)?;
    for (row, cells) in cells.iter().enumerate() {
        let map = &mut out.strings.data;
        put_varint(map, (cells.len() + extra_of(row).count()) as u64);
        for &(key, position) in cells {
            scratch.clear();
            writers[key].write(position, &mut scratch);
            [keys[key].column.name.as_bytes(), &scratch].into_iter().for_each(|text| put_bytes(map, text));
        }
        extra_of(row).flat_map(<[_; 2]>::from).for_each(|text| put_bytes(map, text));
        out.strings.end_string();
    }
    Ok(())
}
