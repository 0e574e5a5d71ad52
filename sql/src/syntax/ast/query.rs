//! Expressions and queries. Operators are calls, under ClickHouse's names for them.

use serde::{Deserialize, Serialize};

/// A setting's name, and its value as text.
pub(crate) type Assignment = (String, String);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Literal {
    Null,
    Bool(bool),
    Unsigned(u64),
    Negative(i64),
    Float(f64),
    /// A float, and the digits that it was written with, which may be more than it holds.
    LongFloat(f64, String),
    String(Vec<u8>),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Ast {
    Literal(Literal),
    /// The parts of a dotted name.
    Name(Vec<String>),
    Call(Box<Call>),
    Alias(Box<Ast>, String),
    Subquery {
        query: Box<Query>,
        depth: usize,
    },
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Call {
    pub name: String,
    pub arguments: Vec<Ast>,
    /// The first list in `quantile(0.9)(x)`.
    pub parameters: Vec<Ast>,
    pub over: Option<Box<Window>>,
    pub depth: usize,
}

/// `x BETWEEN a AND b` stays one call, because spelling it out would copy `x` at each level of a nest.
pub(crate) const BETWEEN: &str = "BETWEEN";
pub(crate) const NOT_BETWEEN: &str = "NOT BETWEEN";
/// `(x, y) -> body` is a call of this, on a tuple of the names and the body.
pub(crate) const LAMBDA: &str = "->";
/// `*` among a function's arguments is a call of this.
pub(crate) const ASTERISK: &str = "*";

impl Ast {
    pub(crate) fn depth(&self) -> usize {
        match self {
            Self::Literal(_) | Self::Name(_) => 0,
            Self::Call(call) => call.depth,
            Self::Alias(inner, _) => inner.depth() + 1,
            Self::Subquery { depth, .. } => *depth,
        }
    }

    pub(crate) fn string(text: impl Into<String>) -> Self {
        Self::Literal(Literal::String(text.into().into_bytes()))
    }

    /// The arguments, if this is a call of `name`.
    pub(crate) fn arguments_of(&self, name: &str) -> Option<&[Ast]> {
        match self {
            Self::Call(call) if call.name == name => Some(&call.arguments),
            _ => None,
        }
    }
}

impl Call {
    pub(crate) fn children(&self) -> impl Iterator<Item = &Ast> {
        let window = self
            .over
            .iter()
            .flat_map(|window| window.partition_by.iter().chain(window.order_by.iter().map(|order| &order.key)));
        self.parameters.iter().chain(&self.arguments).chain(window)
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Window {
    /// The window of the WINDOW clause that this one extends.
    pub base: Option<String>,
    pub partition_by: Vec<Ast>,
    pub order_by: Vec<Order>,
    pub frame: Option<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Frame {
    /// ROWS, as opposed to RANGE.
    pub by_rows: bool,
    pub start: FrameBound,
    pub end: FrameBound,
}

impl Frame {
    /// Whether a bound is a distance between values of the order's key.
    pub(crate) fn has_range_offset(self) -> bool {
        let is_offset = |bound| matches!(bound, FrameBound::Preceding(Some(_)) | FrameBound::Following(Some(_)));
        !self.by_rows && (is_offset(self.start) || is_offset(self.end))
    }
}

/// An offset of `None` is UNBOUNDED.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum FrameBound {
    Preceding(Option<u32>),
    CurrentRow,
    Following(Option<u32>),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Order {
    pub key: Ast,
    pub direction: Direction,
    pub fill: Option<Box<Fill>>,
}

/// WITH FILL.
#[derive(Debug, PartialEq)]
pub(crate) struct Fill {
    pub from: Option<Ast>,
    pub to: Option<Ast>,
    pub step: Option<Ast>,
}

/// NaN sits between the numbers and NULL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Query {
    Select(Box<Select>),
    /// Each operator combines all that is to its left with the next branch.
    Union {
        branches: Vec<Query>,
        operators: Vec<SetOperator>,
    },
}

impl Query {
    /// The WITH items of its first SELECT, which hold for the others too.
    pub(crate) fn leading_with(&self) -> &[With] {
        match self {
            Self::Select(select) => &select.with,
            Self::Union { branches, .. } => branches[0].leading_with(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SetOperator {
    pub operation: SetOperation,
    pub is_distinct: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SetOperation {
    Union,
    Intersect,
    Except,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Select {
    pub with: Vec<With>,
    pub distinct: bool,
    pub items: Vec<SelectItem>,
    pub from: Option<Source>,
    pub joins: Vec<Joining>,
    /// PREWHERE, then WHERE.
    pub filters: Vec<Ast>,
    pub group_by: Vec<Ast>,
    /// GROUP BY ALL, whose keys are the SELECT's own columns.
    pub groups_by_all: bool,
    pub grouping: Grouping,
    pub having: Option<Ast>,
    pub windows: Vec<(String, Window)>,
    pub qualify: Option<Ast>,
    pub order_by: Vec<Order>,
    /// The columns that filled rows take from the row before, and how. With none listed, it is all of them.
    pub interpolate: Option<Vec<(String, Option<Ast>)>>,
    pub limit_by: Option<(Limit, Vec<Ast>)>,
    pub limit: Limit,
    /// WITH TIES.
    pub has_ties: bool,
    pub settings: Vec<Assignment>,
}

/// What GROUP BY does with its keys.
#[derive(Debug, Default, PartialEq)]
pub(crate) enum Grouping {
    #[default]
    Plain,
    Rollup,
    Cube,
    /// Each set takes so many of the keys, in turn.
    Sets(Vec<usize>),
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Limit {
    pub count: Option<Ast>,
    pub offset: Option<Ast>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum With {
    Table(String, Query),
    Expression(String, Ast),
}

#[derive(Debug, PartialEq)]
pub(crate) enum SelectItem {
    Asterisk { qualifier: Vec<String>, except: Vec<String>, replace: Vec<(String, Ast)> },
    Expression(Ast),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Source {
    pub kind: SourceKind,
    pub alias: Option<String>,
    /// FINAL.
    pub is_final: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Joining {
    Table(Box<Join>),
    /// ARRAY JOIN. If it is LEFT, an empty array gives one row.
    Arrays {
        arrays: Vec<Ast>,
        is_left: bool,
    },
}

#[derive(Debug, PartialEq)]
pub(crate) struct Join {
    /// LEFT or FULL, and RIGHT or FULL.
    pub outer: [bool; 2],
    pub strictness: Strictness,
    pub source: Source,
    pub on: Option<Ast>,
    pub using: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strictness {
    All,
    Any,
    Semi,
    Anti,
}

#[derive(Debug, PartialEq)]
pub(crate) enum SourceKind {
    Table(TableName),
    Function(String, Vec<Ast>),
    Subquery(Query),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TableName {
    pub database: Option<String>,
    pub table: String,
}
