//! A table's declared indexes, and the columns that carry them.

use std::sync::Arc;

use grainlog_engine::{IndexKind, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::{ColumnType, Result};

use super::hidden::{bind_stored, column_holding};
use crate::bind::{TextOptions, Tokenizer};
use crate::error::{bad_arguments, not_implemented};
use crate::expr::Expr;
use crate::syntax::ast::{Ast, IndexDeclaration, Literal};

/// ClickHouse's, for a `bloom_filter` with no argument.
const DEFAULT_FALSE_POSITIVE_RATE: f64 = 0.025;
const OF_WHOLE_VALUES: IndexKind = IndexKind::Bloom { false_positive_rate: 0.01 };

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
        let options = index.kind.eq_ignore_ascii_case("text").then(|| TextOptions::of(index)).transpose()?;
        let preprocessor = options.as_ref().map(|options| options.preprocessor(index)).transpose()?.flatten();
        for key in &index.key.members {
            let (mut text, mut expr) = (key, bind_stored(schema, key)?);
            if let Some(preprocessor) = &preprocessor {
                (text, expr) = (preprocessor, preprocessed(schema, preprocessor, &expr)?);
            }
            let kind = match &options {
                Some(options) => Some(text_index_kind(&options.tokenizer, &expr, index)?),
                None => index_kind(index)?
                    .map(|kind| if kind == IndexKind::Token && expr.ty().is_nested() { OF_WHOLE_VALUES } else { kind }),
            };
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

/// The expression that a text index really holds.
fn preprocessed(schema: &Arc<TableSchema>, preprocessor: &str, key: &Expr) -> Result<Expr> {
    let expr = bind_stored(schema, preprocessor)?;
    // Needles go through it too, so it can read nothing else of the row.
    match expr.applied_to(key, &Expr::string(""))?.ty().base() {
        ColumnType::String if !key.ty().is_nested() => Ok(expr),
        _ => Err(bad_arguments(format!("The preprocessor `{preprocessor}` must make a String of a String"))),
    }
}

fn text_index_kind(tokenizer: &Tokenizer, key: &Expr, index: &IndexDeclaration) -> Result<IndexKind> {
    let text = if let ColumnType::Array(item) = key.ty() { item } else { key.ty() };
    if text.is_nested() || text.is_number() || text.is_temporal() {
        return Err(bad_arguments(format!("The text index `{}` needs a String or an Array of them", index.name)));
    }
    // The engine's words also serve a search for any other piece of a text.
    let has_words = *tokenizer != Tokenizer::Whole && *key.ty().base() == ColumnType::String;
    Ok(if has_words { IndexKind::Token } else { OF_WHOLE_VALUES })
}

/// A plain column whose own index answers for the expression, so that no second copy of it need be stored.
fn column_that_serves(expr: &Expr, kind: Option<IndexKind>) -> Option<ColumnId> {
    let call = expr.as_call()?;
    match (call.name, kind?) {
        ("lower", IndexKind::Token) | ("mapKeys" | "mapValues", IndexKind::Bloom { .. }) => {
            call.arguments[0].as_slot().map(|slot| ColumnId(slot.column))
        }
        // Text that is put together from a Map's entries would be a second copy of it, and the keys have indexes.
        ("arrayMap", IndexKind::Bloom { .. }) => {
            let map = call.arguments[0].as_call().and_then(|cast| cast.arguments.first());
            map.filter(|map| map.ty().is_map_of_strings())?.as_slot().map(|slot| ColumnId(slot.column))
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
        ("tokenbf_v1" | "ngrambf_v1" | "sparse_grams", _) => IndexKind::Token,
        _ => return Err(not_implemented(format!("The index type {}", index.kind))),
    }))
}
