//! Statements, and the declarations within them.

use super::query::{Assignment, Ast, Query, SourceKind, TableName};

/// A statement, with the clauses that may follow any.
#[derive(Debug)]
pub(crate) struct Request {
    pub statement: Statement,
    pub settings: Vec<Assignment>,
    pub format: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Statement {
    Query(Query),
    Explain { query: Query, kind: ExplainKind },
    Insert { table: TableName, columns: Option<Vec<String>>, rows: InsertRows },
    CreateDatabase { name: String, if_not_exists: bool },
    DropDatabase { name: String, if_exists: bool },
    CreateTable(Box<CreateTable>),
    DropTables { names: Vec<TableName>, if_exists: bool, only_views: bool },
    CreateAlert(Box<CreateAlert>),
    DropAlert { owner: Option<String>, name: String, if_exists: bool },
    ChangeSearch(Box<SearchStatement>),
    RenameTables { pairs: Vec<(TableName, TableName)>, exchanges: bool },
    ChangeRule { table: TableName, name: String, change: RuleChange },
    Alter { table: TableName, alterations: Vec<Alteration> },
    Remove { table: TableName, removal: Removal },
    TableExists(TableName),
    DatabaseExists(String),
    ShowDatabases(Option<NamePattern>),
    ShowTables(Option<String>, Option<NamePattern>),
    ShowCreateTable(TableName),
    ShowCreateDatabase(String),
    Describe(SourceKind),
    Use(String),
    Set(Vec<Assignment>),
    FlushTable(TableName),
    FlushLogs,
    StopMerges { table: Option<TableName>, is_on: bool },
    Optimize(TableName),
    KillQuery { condition: Ast, waits: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExplainKind {
    Plan,
    Analyze,
    Estimate,
}

#[derive(Debug)]
pub(crate) enum InsertRows {
    /// The parser has stopped at the first row.
    Values,
    Query(Query),
    /// They come apart from the SQL.
    Blocks,
}

/// `[NOT] LIKE 'pattern'`, after SHOW.
#[derive(Debug)]
pub(crate) struct NamePattern {
    pub function: &'static str,
    pub pattern: String,
}

/// A table's expressions are kept as they were written, which is also how they are stored.
#[derive(Debug)]
pub(crate) struct CreateTable {
    pub name: TableName,
    pub if_taken: IfTaken,
    pub kind: TableKind,
    /// `AS other_table`
    pub model: Option<TableName>,
    /// `AS SELECT …`, and the text of that query.
    pub query: Option<(Query, String)>,
    /// Whether it starts with the query's rows.
    pub is_populated: bool,
    pub engine: Option<TableEngine>,
    pub columns: Vec<ColumnDeclaration>,
    pub indexes: Vec<IndexDeclaration>,
    pub partition_by: Option<Key>,
    pub primary_key: Option<Key>,
    pub order_by: Option<Key>,
    pub ttl: Option<String>,
    pub settings: Vec<Assignment>,
    pub comment: Option<String>,
}

#[derive(Debug)]
pub(crate) struct CreateAlert {
    pub name: String,
    pub if_taken: IfTaken,
    pub every_seconds: u64,
    pub for_seconds: u64,
    pub query: Query,
    /// Of the query, with its SETTINGS.
    pub text: String,
}

/// CREATE SEARCH or DROP SEARCH.
#[derive(Debug)]
pub(crate) struct SearchStatement {
    pub name: String,
    pub table: TableName,
    /// As FOR ROWS gives it.
    pub row_filter: Option<String>,
    pub change: SearchChange,
}

#[derive(Debug)]
pub(crate) enum SearchChange {
    Save { if_taken: IfTaken, search: String, parameters: String },
    Drop { if_exists: bool },
}

/// What CREATE does if the name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IfTaken {
    Fail,
    Skip,
    Replace,
}

#[derive(Debug, PartialEq)]
pub(crate) enum TableKind {
    Table,
    View,
    /// With the table that follows TO.
    MaterializedView(Option<TableName>),
}

/// What follows `ENGINE =`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum TableEngine {
    #[default]
    MergeTree,
    /// With the columns to sum, if it names them.
    Summing(Vec<String>),
    Null,
    /// Memory and the Log family, by name.
    Unsorted(&'static str),
}

/// One rule of a TTL clause.
pub(crate) struct TtlRule {
    pub expiry: String,
    pub condition: Option<String>,
}

/// One expression, or a tuple of them.
#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub text: String,
    pub members: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct ColumnDeclaration {
    pub name: String,
    pub ty: Option<grainlog_types::ColumnType>,
    pub role: grainlog_engine::ColumnRole,
    pub comment: Option<String>,
    pub codec: Option<String>,
}

#[derive(Debug)]
pub(crate) struct IndexDeclaration {
    /// Everything after the word INDEX.
    pub text: String,
    pub name: String,
    pub key: Key,
    pub kind: String,
    pub arguments: Vec<Ast>,
    /// The kind with its arguments, as they were written.
    pub full_kind: String,
    pub granularity: Option<u64>,
}

#[derive(Debug)]
pub(crate) enum Alteration {
    AddColumn {
        column: ColumnDeclaration,
        if_not_exists: bool,
        place: Option<ColumnPlace>,
    },
    DropColumn {
        name: String,
        if_exists: bool,
    },
    ModifyColumn {
        column: ColumnDeclaration,
        if_exists: bool,
        place: Option<ColumnPlace>,
    },
    RenameColumn {
        from: String,
        to: String,
        if_exists: bool,
    },
    /// `MODIFY COLUMN … REMOVE`, with the keyword that follows.
    RemoveFromColumn {
        name: String,
        property: &'static str,
        if_exists: bool,
    },
    MaterializeColumn(String),
    /// The texts of the values, by their columns' names, and that of the condition.
    Update {
        assignments: Vec<(String, String)>,
        condition: String,
    },
    SetComment(String),
    ModifySettings(Vec<Assignment>),
    ResetSettings(Vec<String>),
    AddIndex {
        index: IndexDeclaration,
        if_not_exists: bool,
    },
    DropIndex {
        name: String,
        if_exists: bool,
    },
    MaterializeIndex(String),
    /// Empty for no TTL.
    SetTtl(String),
    MaterializeTtl,
}

#[derive(Debug)]
pub(crate) enum RuleChange {
    /// `text` is what follows the name.
    Add {
        text: String,
        if_not_exists: bool,
    },
    Drop {
        if_exists: bool,
    },
    Materialize,
}

/// An expression is kept as its text, since the keys that it reads may change their types.
#[derive(Debug)]
pub(crate) enum RuleAction {
    Drop,
    Remove(Vec<String>),
    Rename { from: String, to: String },
    Set { key: String, value: String },
    Parse { key: String, regex: String },
}

#[derive(Debug)]
pub(crate) enum ColumnPlace {
    First,
    After(String),
}

/// Which rows of a table are to go.
#[derive(Debug)]
pub(crate) enum Removal {
    All { if_exists: bool },
    Partition(Partition),
    Matching(Ast),
}

#[derive(Debug)]
pub(crate) enum Partition {
    Value(Ast),
    Id(String),
}
