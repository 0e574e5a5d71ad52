//! A table's declared indexes, and the columns that carry them.

use std::sync::Arc;

use grainlog_engine::{IndexKind, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::Result;

use super::hidden::{bind_stored, column_holding};
use crate::error::{bad_arguments, not_implemented};
use crate::expr::Expr;
use crate::syntax::ast::{Ast, IndexDeclaration, Literal};

/// ClickHouse's, for a `bloom_filter` with no argument.
const DEFAULT_FALSE_POSITIVE_RATE: f64 = 0.025;

/// Makes these the schema's only declared indexes. Gives the columns that they are on.
pub(super) fn declare_indexes(schema: &mut Arc<TableSchema>, indexes: &[IndexDeclaration]) -> Result<Vec<ColumnId>> {
    let is_automatic = |kind: &IndexKind| *kind == IndexKind::Automatic;
    for column in schema.clone().columns.iter().filter(|column| !column.indexes.iter().all(is_automatic)) {
        Arc::make_mut(schema).change_column(column.id, |column| column.indexes.retain(is_automatic));
    }
    let mut indexed = Vec::new();
    for (position, index) in indexes.iter().enumerate() {
        if indexes[..position].iter().any(|earlier| earlier.name == index.name) {
            return Err(bad_arguments(format!("Two indexes are named `{}`", index.name)));
        }
        let kind = index_kind(index)?;
        for text in &index.key.members {
            let expr = bind_stored(schema, text)?;
            let id = match column_that_serves(&expr, kind) {
                Some(id) => id,
                None => column_holding(schema, &expr, text)?,
            };
            Arc::make_mut(schema).change_column(id, |column| {
                column.indexes.extend(kind.filter(|kind| !column.indexes.contains(kind)));
            });
            indexed.push(id);
        }
    }
    Ok(indexed)
}

/// A plain column whose own index answers for the expression, so that no second copy of it need be stored.
fn column_that_serves(expr: &Expr, kind: Option<IndexKind>) -> Option<ColumnId> {
    let call = expr.as_call()?;
    match (call.name, kind?) {
        ("lower", IndexKind::Token) | ("mapKeys" | "mapValues", IndexKind::Bloom { .. }) => {
            call.arguments[0].as_slot().map(|slot| ColumnId(slot.column))
        }
        _ => None,
    }
}

/// `None` for minmax, which every column has.
fn index_kind(index: &IndexDeclaration) -> Result<Option<IndexKind>> {
    let wrong =
        |wanted: &str| bad_arguments(format!("The index `{}` of type {} takes {wanted}", index.name, index.kind));
    Ok(Some(match (index.kind.to_ascii_lowercase().as_str(), &index.arguments[..]) {
        ("minmax", []) => return Ok(None),
        ("minmax", _) => return Err(wrong("no arguments")),
        ("set", [Ast::Literal(Literal::Unsigned(most))]) => {
            IndexKind::Set { max_values: u32::try_from(*most).unwrap_or(0) }
        }
        ("set", _) => return Err(wrong("the most values to keep for a granule, or 0 for all")),
        ("bloom_filter", []) => IndexKind::Bloom { false_positive_rate: DEFAULT_FALSE_POSITIVE_RATE },
        ("bloom_filter", [Ast::Literal(Literal::Float(rate))]) => IndexKind::Bloom { false_positive_rate: *rate },
        ("bloom_filter", _) => return Err(wrong("a rate of false positives between 0 and 1")),
        ("tokenbf_v1" | "ngrambf_v1", _) => IndexKind::Token,
        ("text", arguments) if arguments.iter().all(names_our_tokenizer) => IndexKind::Token,
        ("text", _) => return Err(not_implemented("A text index with any argument but tokenizer = 'splitByNonAlpha'")),
        _ => return Err(not_implemented(format!("The index type {}", index.kind))),
    }))
}

fn names_our_tokenizer(argument: &Ast) -> bool {
    let name = |name: &str| Ast::Name(vec![name.to_owned()]);
    matches!(argument.arguments_of("equals"), Some([key, value])
        if *key == name("tokenizer") && [Ast::string("splitByNonAlpha"), name("splitByNonAlpha")].contains(value))
}
