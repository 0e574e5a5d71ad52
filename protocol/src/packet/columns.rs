//! The description of a table's columns, from which ClickHouse's client works out the DEFAULTs of the fields that its
//! input leaves out. A block cannot say that a row lacks a value, so the server could not do that for it.
//!
//! ```text
//! columns format version: 1
//! 2 columns:
//! `n` UInt8
//! `s` String<tab>DEFAULT<tab>toString(n)
//! ```
//!
//! The name, the type and the expression have backslash escapes.

use grainlog_types::Field;

use crate::Revision;

/// One column of [`super::ServerPacket::TableColumns`].
pub struct TableColumn<'a> {
    /// Its name and its type.
    pub field: Field,
    /// `DEFAULT` or `MATERIALIZED`, and the expression.
    pub default: Option<(&'a str, &'a str)>,
}

impl TableColumn<'_> {
    /// The text that the packet carries.
    pub fn describe(columns: &[Self], revision: Revision) -> String {
        let mut text = format!("columns format version: 1\n{} columns:\n", columns.len());
        for Self { field, default } in columns {
            text += &format!("`{}` {}", escape(&field.name).replace('`', "\\`"), escape(&field.ty.to_string()));
            if let Some((kind, expression)) = default {
                // An older client does not convert the result to the column's type, and fails if the two differ.
                let expression = match revision < Revision::LATEST {
                    true => &format!("CAST({expression} AS {})", field.ty),
                    false => *expression,
                };
                text += &format!("\t{kind}\t{}", escape(expression));
            }
            text.push('\n');
        }
        text
    }
}

fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('\t', r"\t").replace('\n', r"\n").replace('\r', r"\r")
}
