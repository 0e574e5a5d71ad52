//! RENAME COLUMN. Rows know a column by its id, so only the table's own expressions have to follow.

use std::sync::Arc;

use grainlog_engine::{ColumnRole, RowPolicy, TableSchema};
use grainlog_types::lexer::{Token, tokens};
use grainlog_types::{Error, ErrorCode, Result};

use super::Draft;
use crate::bind::bind_table_expression;
use crate::error::not_implemented;
use crate::syntax::{Parser, quote_name};
use crate::table::create::{columns_of_key, refuse_taken_name};
use crate::table::ttl::earliest_expiry;

impl Draft {
    pub(super) fn rename_column(&mut self, from: &str, to: &str) -> Result<()> {
        let (id, before) = (self.column(from)?.id, self.schema.clone());
        refuse_taken_name(&before, to)?;
        let in_keys = columns_of_key(&before, &[&before.partition_by[..], &before.order_by].concat())?;
        if in_keys.contains(&id) || matches!(&before.row_policy, RowPolicy::Sum(summed) if summed.contains(&id)) {
            let message = format!("Cannot rename `{from}`: the table's key, its partition or its engine names it");
            return Err(Error::new(ErrorCode::IllegalColumn, message));
        }
        let old_expressions = self.expressions()?;
        self.change(id, |column| {
            column.name = to.to_owned();
            column.declare();
        });
        for column in before.declared_columns() {
            let Some(text) = column.expression().map(|text| renamed(text, from, to)) else { continue };
            self.change(column.id, |column| {
                if matches!(column.role, ColumnRole::Hidden(_)) {
                    column.name.clone_from(&text);
                }
                column.role = column.role.with_expression(text);
            });
        }
        for text in &mut self.definition.indexes {
            // The index's own name comes first, and stays.
            let name_end = tokens(text).next().map_or(0, |name| name.end());
            *text = format!("{}{}", &text[..name_end], renamed(&text[name_end..], from, to));
        }
        self.definition.ttl = renamed(&self.definition.ttl, from, to);
        let notes = self.definition.columns.remove(from);
        self.definition.columns.extend(notes.map(|notes| (to.to_owned(), notes)));

        // A word may have been a keyword or a lambda's parameter, and then its expression no longer means the same.
        let new_expressions = self.expressions().unwrap_or_default();
        let is_kept = |(position, old): (usize, &String)| {
            new_expressions.get(position).is_some_and(|new| mean_the_same((old, &before), (new, &self.schema)))
        };
        match old_expressions.iter().enumerate().find(|&expression| !is_kept(expression)) {
            Some((_, text)) => Err(not_implemented(format!("Renaming `{from}` within the expression `{text}`"))),
            None => Ok(()),
        }
    }

    /// Those of the columns, the indexes and the TTL.
    fn expressions(&self) -> Result<Vec<String>> {
        let columns = self.schema.declared_columns().filter_map(|column| column.expression());
        let mut texts: Vec<_> = columns.filter(|text| !text.is_empty()).map(str::to_owned).collect();
        for text in &self.definition.indexes {
            texts.extend(Parser::new(text, &[]).index()?.key.members);
        }
        texts.extend(earliest_expiry(&self.definition.ttl_rules()?));
        Ok(texts)
    }
}

fn mean_the_same(old: (&str, &Arc<TableSchema>), new: (&str, &Arc<TableSchema>)) -> bool {
    let (Ok(old), Ok(new)) = (bind_table_expression(old.0, old.1), bind_table_expression(new.0, new.1)) else {
        return false;
    };
    // Binding fixes the value of `now()`, which has moved on in between.
    old.expr == new.expr || (!old.is_repeatable && old.expr.size() == new.expr.size())
}

/// Replaces each name that is neither called nor a member of something else.
fn renamed(text: &str, from: &str, to: &str) -> String {
    let all: Vec<Token<'_>> = tokens(text).collect();
    let (mut result, mut copied) = (String::new(), 0);
    for (position, token) in all.iter().enumerate() {
        let is_member = position > 0 && all[position - 1].is(".");
        let is_called = all.get(position + 1).is_some_and(|next| next.is("("));
        if token.is_name() && token.unquoted() == from && !is_member && !is_called {
            result += &text[copied..token.start];
            result += &quote_name(to);
            copied = token.end();
        }
    }
    result + &text[copied..]
}
