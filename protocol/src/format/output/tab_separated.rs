//! TabSeparated and its variants.

use grainlog_types::text::{Cells, Style, TimeStyle, ValueWriter, escape};
use grainlog_types::{Block, ColumnType, Field, Result, StringColumn};

use super::cell::write_lines;

pub(super) const NULL: &[u8] = br"\N";

pub(super) fn write_header(lines: Vec<Vec<String>>, style: Style, out: &mut Vec<u8>) -> Result<()> {
    for line in lines {
        let positions: Vec<usize> = (0..line.len()).collect();
        let texts = StringColumn::from_iter_values(line);
        let writer = ValueWriter::new(&texts, &ColumnType::String, style)?;
        write_lines(&positions, 1, b'\t', out, |position, _, out| writer.write(*position, out));
    }
    Ok(())
}

pub(super) fn write_rows(
    fields: &[Field],
    block: &Block,
    style: Style,
    times: TimeStyle,
    out: &mut Vec<u8>,
) -> Result<()> {
    write_lines(&Cells::of_block(fields, block, style, times)?, block.rows, b'\t', out, |cells, row, out| {
        if cells.is_null(row) { out.extend_from_slice(NULL) } else { cells.write(row, out) }
    });
    Ok(())
}

/// TSKV.
pub(super) fn write_pairs(fields: &[Field], block: &Block, times: TimeStyle, out: &mut Vec<u8>) -> Result<()> {
    let key = |field: &Field| {
        let mut key = Vec::new();
        for piece in field.name.split('=') {
            escape(piece.as_bytes(), &mut key);
            key.extend_from_slice(br"\=");
        }
        key.remove(key.len() - 2);
        key
    };
    let columns: Vec<_> = fields.iter().map(key).zip(Cells::of_block(fields, block, Style::Escaped, times)?).collect();
    write_lines(&columns, block.rows, b'\t', out, |(key, cells), row, out| {
        out.extend_from_slice(key);
        if cells.is_null(row) { out.extend_from_slice(NULL) } else { cells.write(row, out) }
    });
    Ok(())
}
