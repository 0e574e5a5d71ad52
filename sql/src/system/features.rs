//! The tables that list what a statement can use: functions, settings, engines and the like.

use grainlog_types::ColumnType;

use super::{Contents, Listing};
use crate::settings::{SETTINGS, Settings};
use crate::syntax::RESERVED;
use crate::syntax::ast::TableEngine;

pub(super) fn functions() -> Contents {
    let scalar = grainlog_functions::names().chain(crate::bind::own_function_names()).map(|name| (name, false));
    let mut functions: Vec<_> = scalar.chain(crate::aggregate::names().map(|name| (name, true))).collect();
    functions.sort_unstable();
    functions.dedup();
    let canonical = grainlog_functions::canonical_name;
    let in_other_case =
        |name: &str| if name == name.to_uppercase() { name.to_lowercase() } else { name.to_uppercase() };
    Listing::new(&functions)
        .text("name", |(name, _)| *name)
        .flag("is_aggregate", |(_, flag)| *flag)
        .flag("case_insensitive", |(name, _)| canonical(&in_other_case(name)).is_some())
        .text("alias_to", |(name, _)| canonical(name).filter(|own| own != name).unwrap_or_default())
        .text("create_query", |_| "")
        .text("origin", |_| "System")
        .text("description", |_| "")
        .text("syntax", |_| "")
        .text("arguments", |_| "")
        .text("returned_value", |_| "")
        .text("examples", |_| "")
        .text("categories", |_| "")
        .finish()
}

pub(super) fn settings(settings: &Settings) -> Contents {
    let defaults = Settings::default();
    Listing::new(SETTINGS)
        .text("name", |setting| setting.name)
        .text("value", |setting| settings.value(setting))
        .flag("changed", |setting| settings.value(setting) != defaults.value(setting))
        .text("description", |setting| setting.description())
        .blank("min", ColumnType::String.nullable())
        .blank("max", ColumnType::String.nullable())
        .flag("readonly", |setting| setting.is_fixed())
        .text("default", |setting| defaults.value(setting))
        .text("alias_for", |_| "")
        .flag("is_obsolete", |_| false)
        .finish()
}

/// The replicated engines are left out, though CREATE takes their names: a client that found them would expect replicas.
pub(super) fn table_engines() -> Contents {
    let tables = TableEngine::all().map(|engine| (engine.name(), engine.is_merge_tree()));
    let engines = Vec::from_iter(tables.chain([("View", false), ("MaterializedView", false)]));
    Listing::new(&engines)
        .text("name", |(name, _)| *name)
        .flag("supports_settings", |(_, is_merge_tree)| *is_merge_tree)
        .flag("supports_skipping_indices", |(_, is_merge_tree)| *is_merge_tree)
        .flag("supports_projections", |_| false)
        .flag("supports_sort_order", |(_, is_merge_tree)| *is_merge_tree)
        .flag("supports_ttl", |(_, is_merge_tree)| *is_merge_tree)
        .flag("supports_replication", |_| false)
        .flag("supports_deduplication", |_| false)
        .finish()
}

pub(super) fn table_functions() -> Contents {
    Listing::new(crate::bind::TABLE_FUNCTIONS).text("name", |name| *name).finish()
}

pub(super) fn keywords() -> Contents {
    Listing::new(RESERVED).text("keyword", |word| *word).finish()
}

pub(super) fn data_types() -> Contents {
    Listing::new(&Vec::from_iter(grainlog_types::type_names()))
        .text("name", |ty| ty.name)
        .flag("case_insensitive", |ty| ty.is_case_insensitive)
        .text("alias_to", |ty| ty.alias_of.unwrap_or_default())
        .finish()
}
