//! Rows as lines of cells.

/// Writes a line for each row, with `separator` between its cells.
pub(super) fn write_lines<C>(
    cells: &[C],
    rows: usize,
    separator: u8,
    out: &mut Vec<u8>,
    mut write_cell: impl FnMut(&C, usize, &mut Vec<u8>),
) {
    for row in 0..rows {
        for (index, cell) in cells.iter().enumerate() {
            if index > 0 {
                out.push(separator);
            }
            write_cell(cell, row, out);
        }
        out.push(b'\n');
    }
}
