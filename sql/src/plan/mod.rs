//! Plans, which are plain data. There is no optimizer: each method that adds a step puts it as low as it soundly can.
//!
//! There is no projection step either. Each step evaluates the expressions that it needs from its input, so a
//! subquery's columns are written into the outer query, and what nobody uses is never read.

mod estimate;
mod explain;
mod group_keys;
mod join;
mod join_order;
mod pushdown;
mod query;
mod scan;
mod tally;
mod values;
mod window;

use grainlog_types::Result;
use serde::{Deserialize, Serialize};

pub(crate) use explain::push_step;
pub(crate) use join::{Join, JoinKey, JoinKind, KeyForm, Pairs, Side};
pub(crate) use join_order::InnerJoins;
pub use query::QueryPlan;
pub(crate) use query::{ClockValue, Deferred};
pub(crate) use scan::{FullTableName, JoinFilter, OpenScan, Scan, StoredExpressions, Tables};
pub(crate) use window::{Ranking, WindowCall, WindowFunction};

use crate::aggregate::Aggregate;
use crate::expr::{Expr, SourceId};
use crate::syntax::ast::Direction;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Plan {
    Scan(Box<Scan>),
    Numbers {
        source: SourceId,
        start: u64,
        count: u64,
    },
    /// A table of the database `system`.
    System {
        source: SourceId,
        table: String,
        /// A filter above keeps only the rows about tables of this name, so no others need be made.
        about: Option<String>,
    },
    /// Each condition is tested only where those before it hold.
    Filter {
        input: Box<Plan>,
        conditions: Vec<Expr>,
    },
    /// Evaluates expressions such as `rand()` once for each row, however often the query uses them.
    Compute {
        input: Box<Plan>,
        columns: Columns<Expr>,
    },
    /// Repeats each row for each element of its array.
    Unnest {
        input: Box<Plan>,
        unnest: Unnest,
    },
    Aggregate(Box<Aggregation>),
    Window {
        input: Box<Plan>,
        calls: Columns<WindowCall>,
    },
    /// Keeps the first row of each set of keys.
    Distinct {
        input: Box<Plan>,
        keys: Vec<Expr>,
        /// For LIMIT BY, the rows to keep of each. The steps above may then read more than the keys.
        of_each: Option<Paging>,
    },
    Fill(Box<Filling>),
    /// Fails past so many rows, for `max_rows_to_group_by`.
    AtMostGroups {
        input: Box<Plan>,
        most: u64,
    },
    /// Rows after the first `top` may be left out.
    Sort {
        input: Box<Plan>,
        keys: Vec<SortKey>,
        top: Option<u64>,
    },
    /// Joins whose order is still open. [`Plan::order_joins`] replaces them.
    InnerJoins(Box<InnerJoins>),
    Join(Box<Join>),
    Limit {
        input: Box<Plan>,
        page: Paging,
    },
    Union {
        source: SourceId,
        branches: Vec<(Plan, Vec<Expr>)>,
    },
}

/// What a step computes. Each item is the column of `source` at its position.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Columns<T> {
    pub source: SourceId,
    pub items: Vec<T>,
    /// For EXPLAIN and for messages.
    pub names: Vec<String>,
}

impl<T: PartialEq> Columns<T> {
    pub(crate) fn new(source: SourceId) -> Self {
        Self { source, items: Vec::new(), names: Vec::new() }
    }

    /// The column that holds this item, which is added unless an equal one is there.
    pub(crate) fn add(&mut self, item: T, name: String, ty: grainlog_types::ColumnType) -> Expr {
        let position = self.items.iter().position(|known| *known == item).unwrap_or_else(|| {
            self.items.push(item);
            self.names.push(name.clone());
            self.items.len() - 1
        });
        Expr::column(self.source.slot(position), name, ty)
    }
}

impl Columns<Expr> {
    pub(crate) fn add_expr(&mut self, expr: Expr) -> Expr {
        let (name, ty) = (expr.to_string(), expr.ty().clone());
        self.add(expr, name, ty)
    }

    pub(crate) fn column(&self, position: usize) -> Expr {
        Expr::column(self.source.slot(position), &self.names[position], self.items[position].ty().clone())
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = Expr> {
        (0..self.items.len()).map(|position| self.column(position))
    }
}

/// A call of `arrayJoin`. The element is the only column of its source.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Unnest {
    pub source: SourceId,
    pub array: Expr,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Aggregation {
    pub input: Plan,
    pub keys: Columns<Expr>,
    pub aggregates: Columns<Aggregate>,
}

/// Adds rows to sorted ones, where a key skips steps.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Filling {
    pub input: Plan,
    /// All that it gives. The first is the key. The expressions below are over these.
    pub columns: Columns<Expr>,
    /// The key and the sort keys before it, within each value of which it is filled. Other columns take defaults.
    pub kept: usize,
    pub direction: Direction,
    pub start: Option<Expr>,
    pub next: Expr,
    pub is_before_end: Option<Expr>,
    /// The positions of the columns that follow from the row before, and how.
    pub interpolated: Vec<(usize, Expr)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SortKey {
    pub expr: Expr,
    pub direction: Direction,
}

/// OFFSET and LIMIT.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Paging {
    pub offset: u64,
    pub limit: Option<u64>,
}

impl Paging {
    pub(crate) fn first(rows: u64) -> Self {
        Self { offset: 0, limit: Some(rows) }
    }

    /// How many of the first rows it needs.
    pub(crate) fn end(self) -> Option<u64> {
        self.limit.map(|limit| limit.saturating_add(self.offset))
    }

    /// The page `next` of this page's rows.
    pub(crate) fn then(self, next: Self) -> Self {
        let left = self.limit.map(|limit| limit.saturating_sub(next.offset));
        Self { offset: self.offset.saturating_add(next.offset), limit: left.into_iter().chain(next.limit).min() }
    }
}

impl Plan {
    pub(crate) fn compute(self, columns: Columns<Expr>) -> Self {
        if columns.items.is_empty() { self } else { Self::Compute { input: Box::new(self), columns } }
    }

    pub(crate) fn unnest(self, unnest: Unnest) -> Self {
        Self::Unnest { input: Box::new(self), unnest }
    }

    pub(crate) fn sort(self, keys: Vec<SortKey>) -> Self {
        match self {
            plan if keys.is_empty() => plan,
            Self::Scan(mut scan) => match scan.try_sort(&keys) {
                true => Self::Scan(scan),
                false => Self::Sort { input: Box::new(Self::Scan(scan)), keys, top: None },
            },
            Self::Compute { input, columns } if !keys.iter().any(|key| key.expr.reads(columns.source)) => {
                input.sort(keys).compute(columns)
            }
            Self::Sort { input, .. } => input.sort(keys),
            plan => Self::Sort { input: Box::new(plan), keys, top: None },
        }
    }

    pub(crate) fn limit(self, page: Paging) -> Self {
        match self {
            plan if page == Paging::default() => plan,
            Self::Scan(mut scan) => {
                scan.page = scan.page.then(page);
                Self::Scan(scan)
            }
            Self::Numbers { source, start, count } => {
                let Paging { offset, limit } = Paging::first(count).then(page);
                Self::Numbers { source, start: start.wrapping_add(offset), count: limit.unwrap_or(count) }
            }
            Self::Compute { input, columns } => input.limit(page).compute(columns),
            Self::Limit { input, page: inner } => input.limit(inner.then(page)),
            Self::Sort { input, keys, .. } => {
                Self::Limit { input: Box::new(Self::Sort { input, keys, top: page.end() }), page }
            }
            plan => Self::Limit { input: Box::new(plan), page },
        }
    }

    /// Expressions in which no two rows are equal. They order ties, whatever threads the rows came by.
    pub(crate) fn row_identity(&self) -> Option<Vec<Expr>> {
        match self {
            Self::Scan(scan) => Some(scan.row_identity()),
            Self::Aggregate(aggregation) => Some(aggregation.keys.columns().collect()),
            Self::Filter { input, .. }
            | Self::Compute { input, .. }
            | Self::Window { input, .. }
            | Self::Distinct { input, .. }
            | Self::Sort { input, .. }
            | Self::AtMostGroups { input, .. }
            | Self::Limit { input, .. } => input.row_identity(),
            Self::Join(join) => join.row_identity.clone(),
            Self::InnerJoins(joins) => joins.row_identity(),
            Self::Numbers { .. } | Self::System { .. } | Self::Union { .. } | Self::Unnest { .. } | Self::Fill(_) => {
                None
            }
        }
    }

    pub(crate) fn inputs_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Scan(_) | Self::Numbers { .. } | Self::System { .. } => Vec::new(),
            Self::Filter { input, .. }
            | Self::Compute { input, .. }
            | Self::Window { input, .. }
            | Self::Distinct { input, .. }
            | Self::Sort { input, .. }
            | Self::Unnest { input, .. }
            | Self::AtMostGroups { input, .. }
            | Self::Limit { input, .. } => vec![input],
            Self::Fill(filling) => vec![&mut filling.input],
            Self::Aggregate(aggregation) => vec![&mut aggregation.input],
            Self::InnerJoins(joins) => joins.inputs.iter_mut().collect(),
            Self::Join(join) => {
                let [left, right] = &mut join.inputs;
                if join.build == Side::Left { vec![left, right] } else { vec![right, left] }
            }
            Self::Union { branches, .. } => branches.iter_mut().map(|(plan, _)| plan).collect(),
        }
    }

    /// Expressions over this plan, with each `map['key']` as a column that its scan then reads in place of the Map.
    pub(crate) fn with_entry_columns(&mut self, expressions: Vec<Expr>) -> Result<Vec<Expr>> {
        match self {
            Self::Scan(scan) => expressions.iter().map(|expr| scan.with_entry_columns(expr)).collect(),
            plan => {
                plan.inputs_mut().into_iter().try_fold(expressions, |so_far, input| input.with_entry_columns(so_far))
            }
        }
    }

    /// Whether this plan has every column that the expression reads.
    pub(crate) fn gives(&self, expr: &Expr) -> bool {
        expr.find_column(|source| !self.has_source(source)).is_none()
    }

    fn has_source(&self, wanted: SourceId) -> bool {
        match self {
            Self::Scan(scan) => scan.source == wanted,
            Self::Numbers { source, .. } | Self::System { source, .. } | Self::Union { source, .. } => {
                *source == wanted
            }
            Self::Aggregate(aggregation) => [aggregation.keys.source, aggregation.aggregates.source].contains(&wanted),
            Self::Compute { input, columns: Columns { source, .. } }
            | Self::Unnest { input, unnest: Unnest { source, .. } }
            | Self::Window { input, calls: Columns { source, .. } } => *source == wanted || input.has_source(wanted),
            Self::Filter { input, .. }
            | Self::Distinct { input, .. }
            | Self::Sort { input, .. }
            | Self::AtMostGroups { input, .. }
            | Self::Limit { input, .. } => input.has_source(wanted),
            Self::Fill(filling) => filling.columns.source == wanted,
            Self::InnerJoins(joins) => joins.inputs.iter().any(|input| input.has_source(wanted)),
            Self::Join(join) => join.inputs.iter().any(|input| input.has_source(wanted)),
        }
    }

    /// Replaces a plan that is held by reference. After an error, it has no rows.
    fn change(&mut self, change: impl FnOnce(Self) -> Result<Self>) -> Result<()> {
        *self = change(std::mem::replace(self, Self::Numbers { source: SourceId::default(), start: 0, count: 0 }))?;
        Ok(())
    }
}
