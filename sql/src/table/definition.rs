//! How a table was declared, beyond what the engine needs, and the statement that shows it.

use std::collections::BTreeMap;

use grainlog_engine::{ColumnRole, ColumnSchema, RowPolicy, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::{Error, ErrorCode, Field, Result};
use serde::{Deserialize, Serialize};

use super::settings::{GRANULARITY, WHOLE_PARTS_ONLY};
use crate::error::unknown;
use crate::schema::{field_of, shown_columns, visible_columns};
use crate::syntax::ast::{ColumnDeclaration, CreateTable, IndexDeclaration, Key, TableEngine, TtlRule};
use crate::syntax::{Parser, quote_name, quote_string};
use crate::view_definition::ViewDefinition;

/// Stored as JSON in the schema's `definition`. A field that is missing is empty, so fields can be added.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Definition {
    /// Empty for MergeTree.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) engine: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<ViewDefinition>,
    pub partition_by: String,
    pub primary_key: String,
    pub order_by: String,
    pub comment: String,
    pub(super) ttl: String,
    pub(super) indexes: Vec<String>,
    pub(super) settings: BTreeMap<String, String>,
    /// By the column's name.
    pub(super) columns: BTreeMap<String, ColumnNotes>,
    /// In the order in which they were added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<StoredRule>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredRule {
    pub name: String,
    /// What follows the name in ADD RULE.
    pub text: String,
    /// The rows with this `_seq` or a later one have been through the rule.
    pub first_seq: u64,
}

impl StoredRule {
    pub(crate) fn position(rules: &[Self], name: &str) -> Result<usize> {
        let known = || rules.iter().map(|rule| rule.name.as_str());
        known().position(|known| known == name).ok_or_else(|| unknown(ErrorCode::BadArguments, "rule", name, known()))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ColumnNotes {
    pub comment: String,
    pub codec: String,
}

pub(crate) struct ColumnDescription {
    pub field: Field,
    role: ColumnRole,
    pub notes: ColumnNotes,
}

impl Definition {
    pub(super) fn of(create: &CreateTable, view: Option<ViewDefinition>) -> Self {
        let text = |key: Option<&Key>| key.map(|key| key.text.clone()).unwrap_or_default();
        let mut definition = Self {
            engine: create.engine.iter().filter(|it| **it != TableEngine::MergeTree).map(ToString::to_string).collect(),
            view,
            partition_by: text(create.partition_by.as_ref()),
            primary_key: text(create.primary_key.as_ref()),
            order_by: text(create.order_by.as_ref().or(create.primary_key.as_ref())),
            comment: create.comment.clone().unwrap_or_default(),
            indexes: create.indexes.iter().map(|index| index.text.clone()).collect(),
            settings: create.settings.iter().cloned().collect(),
            ttl: create.ttl.clone().unwrap_or_default(),
            columns: BTreeMap::new(),
            rules: Vec::new(),
        };
        create.columns.iter().for_each(|column| definition.note_column(column));
        definition
    }

    /// Takes the comment and the codec that the declaration gives.
    pub(super) fn note_column(&mut self, column: &ColumnDeclaration) {
        if let Some(comment) = &column.comment {
            self.columns.entry(column.name.clone()).or_default().comment.clone_from(comment);
        }
        if let Some(codec) = &column.codec {
            self.columns.entry(column.name.clone()).or_default().codec.clone_from(codec);
        }
    }

    fn describe(&self, column: &ColumnSchema) -> ColumnDescription {
        let notes = self.columns.get(&column.name).cloned().unwrap_or_default();
        ColumnDescription { field: Field::new(&column.name, column.ty.clone()), role: column.role.clone(), notes }
    }

    pub(super) fn forget_column(&mut self, name: &str) {
        self.columns.remove(name);
    }

    pub(crate) fn engine(&self) -> Result<TableEngine> {
        if self.engine.is_empty() { Ok(TableEngine::MergeTree) } else { Parser::new(&self.engine, &[]).table_engine() }
    }

    pub(super) fn ttl_rules(&self) -> Result<Vec<TtlRule>> {
        if self.ttl.is_empty() { Ok(Vec::new()) } else { Parser::new(&self.ttl, &[]).ttl_rules() }
    }

    /// The engine, the keys, the TTL and the settings, each as a clause. None for a view with no rows of its own.
    pub(crate) fn storage_clauses(&self, schema: &TableSchema) -> Result<Vec<String>> {
        let engine = self.engine()?;
        if schema.row_policy == RowPolicy::Refuse {
            return Ok(Vec::new());
        } else if !engine.is_merge_tree() {
            return Ok(vec![engine.to_string()]);
        }
        let mut settings = self.settings.clone();
        settings.insert(GRANULARITY.to_owned(), schema.granule_rows.to_string());
        let settings = settings.iter().map(|(name, value)| match value.parse::<u64>() {
            Ok(number) => format!("{name} = {number}"),
            Err(_) => format!("{name} = {}", quote_string(value)),
        });
        let clauses = [
            engine.to_string(),
            clause("PARTITION BY", &self.partition_by),
            clause("PRIMARY KEY", &self.primary_key),
            clause("ORDER BY", if self.order_by.is_empty() { "tuple()" } else { &self.order_by }),
            clause("TTL", &self.ttl),
            clause("SETTINGS", &settings.collect::<Vec<_>>().join(", ")),
        ];
        Ok(clauses.into_iter().filter(|clause| !clause.is_empty()).collect())
    }

    pub(crate) fn indexes(&self) -> Result<Vec<IndexDeclaration>> {
        self.indexes.iter().map(|text| Parser::new(text, &[]).index()).collect()
    }

    pub(super) fn expires_whole_parts_only(&self) -> bool {
        self.settings.get(WHOLE_PARTS_ONLY).is_some_and(|value| value == "1" || value == "true")
    }

    pub(super) fn to_stored(&self) -> Result<String> {
        serde_json::to_string(self).map_err(|error| Error::new(ErrorCode::LogicalError, error.to_string()))
    }

    /// Leaves the schema as it is if `change` fails.
    pub(crate) fn change_rules(
        schema: &mut TableSchema,
        change: impl FnOnce(&mut Vec<StoredRule>) -> Result<()>,
    ) -> Result<()> {
        let mut definition = Self::stored_in(schema)?;
        change(&mut definition.rules)?;
        definition.to_stored().map(|stored| schema.definition = stored)
    }

    pub(crate) fn stored_in(schema: &TableSchema) -> Result<Self> {
        serde_json::from_str(&schema.definition).map_err(|error| {
            Error::new(ErrorCode::CorruptedData, format!("The table's definition cannot be read: {error}"))
        })
    }
}

impl ColumnDescription {
    pub(crate) fn plain(field: Field) -> Self {
        Self { field, role: ColumnRole::Plain, notes: ColumnNotes::default() }
    }

    pub(crate) fn default_kind(&self) -> &'static str {
        match self.role {
            ColumnRole::Default(_) => "DEFAULT",
            ColumnRole::Materialized(_) => "MATERIALIZED",
            ColumnRole::Alias(_) => "ALIAS",
            ColumnRole::Ephemeral(_) => "EPHEMERAL",
            ColumnRole::Plain | ColumnRole::Hidden(_) => "",
        }
    }

    pub(crate) fn default_expression(&self) -> &str {
        self.role.expression().unwrap_or_default()
    }

    fn declaration(&self) -> String {
        let Self { field, notes, .. } = self;
        let mut text = format!("{} {}", quote_name(&field.name), field.ty);
        for part in [self.default_kind(), self.default_expression()] {
            text += &clause("", part);
        }
        if !notes.comment.is_empty() {
            text += &clause(" COMMENT", &quote_string(&notes.comment));
        }
        if notes.codec.is_empty() { text } else { format!("{text} CODEC({})", notes.codec) }
    }
}

/// Every column that users see, with every key.
pub(crate) fn describe_columns(schema: &TableSchema) -> Result<Vec<ColumnDescription>> {
    let definition = Definition::stored_in(schema)?;
    Ok(visible_columns(schema).map(|column| definition.describe(column)).collect())
}

/// The statement that makes a table which takes this one's rows as `*` gives them. So later keys are `_extra` in it.
pub(crate) fn create_statement(database: &str, name: &str, schema: &TableSchema) -> Result<String> {
    let definition = Definition::stored_in(schema)?;
    let later = schema.has_later_keys().then(|| ColumnDescription::plain(field_of(schema, ColumnId::LATER_KEYS)));
    let columns = shown_columns(schema).map(|column| definition.describe(column)).chain(later);
    let mut elements: Vec<_> = columns.map(|column| column.declaration()).collect();
    elements.extend(definition.indexes.iter().map(|index| format!("INDEX {index}")));
    let full_name = |database, table| format!("{}.{}", quote_name(database), quote_name(table));
    let (view, name) = (definition.view.as_ref(), full_name(database, name));
    let opening = match view.map(|view| (&view.source, &view.target)) {
        None => format!("TABLE {name}"),
        Some((None, _)) => format!("VIEW {name}"),
        Some((_, None)) => format!("MATERIALIZED VIEW {name}"),
        Some((_, Some((database, table)))) => format!("MATERIALIZED VIEW {name} TO {}", full_name(database, table)),
    };
    let comment = if definition.comment.is_empty() { String::new() } else { quote_string(&definition.comment) };
    Ok([
        format!("CREATE {opening}\n(\n    {}\n)", elements.join(",\n    ")),
        clause("\nENGINE =", &definition.storage_clauses(schema)?.join("\n")),
        clause("\nCOMMENT", &comment),
        clause("\nAS", view.map_or("", |view| &view.query)),
    ]
    .concat())
}

fn clause(keyword: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{keyword} {text}") }
}
