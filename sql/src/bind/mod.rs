//! From a syntax tree to a plan: names are resolved and types are checked, by ClickHouse's rules.

mod assemble;
mod call;
mod column_name;
mod expression;
mod from;
mod join;
mod membership;
mod scope;
mod select;
mod server_values;
mod source;
mod window;

use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use grainlog_engine::TableSchema;
use grainlog_types::{Block, ColumnType, Error, ErrorCode, Field, Result};

use self::scope::Scope;
use self::source::Source;
use crate::columns::true_rows;
use crate::context::Context;
use crate::execute::Blocks;
use crate::expr::{Expr, Projection, SourceId};
use crate::limits;
use crate::plan::{Page, Plan, Scan};
use crate::settings::Options;
use crate::syntax::Parser;
use crate::syntax::ast::{Ast, Query, SourceKind, TableName, With};

/// A bound query: a plan, and the result's columns as expressions over it.
pub(crate) struct Relation {
    pub plan: Plan,
    pub outputs: Vec<Output>,
}

#[derive(Clone)]
pub(crate) struct Output {
    pub name: String,
    pub expr: Expr,
}

impl Output {
    fn field(&self) -> Field {
        Field::new(&self.name, self.expr.ty().clone())
    }
}

impl Relation {
    pub(crate) fn fields(&self) -> Vec<Field> {
        self.outputs.iter().map(Output::field).collect()
    }

    pub(crate) fn expressions(&self) -> Vec<Expr> {
        self.outputs.iter().map(|output| output.expr.clone()).collect()
    }

    pub(crate) fn run(self, context: &Context) -> Result<Blocks> {
        context.executor().run(self.plan, self.outputs.into_iter().map(|output| output.expr).collect())
    }

    /// Obeys the setting `limit`.
    fn capped(self, limit: u64) -> Self {
        if limit == 0 { self } else { Self { plan: self.plan.limit(Page::first(limit)), ..self } }
    }
}

/// Scalar subqueries and the subqueries of IN run while their query is bound, and become constants.
pub(crate) fn bind_query(context: &Context, query: &Query) -> Result<Relation> {
    Ok(Binder::new(Some(context)).query(query)?.capped(context.settings.limit))
}

/// The columns of what may follow FROM.
pub(crate) fn bind_source(context: &Context, source: &SourceKind) -> Result<Relation> {
    Binder::new(Some(context)).all_of(source)
}

/// The rows of a stored table that pass a condition.
pub(crate) fn bind_filtered_table(context: &Context, name: &TableName, condition: &Ast) -> Result<Box<Scan>> {
    let mut binder = Binder::new(Some(context));
    let (plan, source) = binder.table(name)?;
    let condition = select::condition(binder.expression(condition, &mut Scope::new(vec![source]))?, "WHERE")?;
    match plan.filter(&condition)? {
        Plan::Scan(scan) if condition.is_deterministic() => Ok(scan),
        _ => Err(Error::new(ErrorCode::BadArguments, "The condition must give the same answer each time for a row")),
    }
}

/// The value of an expression that reads no column, as one row, and its type.
pub(crate) fn evaluate_alone(context: &Context, ast: &Ast) -> Result<(ArrayRef, ColumnType)> {
    Binder::new(Some(context)).value(ast)
}

/// As [`evaluate_alone`], for a value that is to be stored as `ty`.
pub(crate) fn evaluate_for(context: &Context, ast: &Ast, ty: &ColumnType) -> Result<(ArrayRef, ColumnType)> {
    only_value(Binder::new(Some(context)).expression(ast, &mut Scope::new(Vec::new()))?.as_written_for(ty)?)
}

fn only_value(expr: Expr) -> Result<(ArrayRef, ColumnType)> {
    let ty = expr.ty().clone();
    let mut row = Projection::new(vec![expr]).apply(&Block { columns: Vec::new(), rows: 1 })?;
    Ok((row.columns.remove(0), ty))
}

/// The rows of a block that pass a condition on its columns.
pub(crate) fn matching_rows(
    context: &Context,
    condition: &Ast,
    fields: Vec<Field>,
    block: &Block,
) -> Result<BooleanBuffer> {
    let mut binder = Binder::new(Some(context));
    let mut scope = Scope::new(vec![Source::outputs(binder.new_outputs(fields).1)]);
    let condition = select::condition(binder.expression(condition, &mut scope)?, "WHERE")?;
    let (ty, projection) = (condition.ty().clone(), Projection::new(vec![condition]));
    let columns = projection.input_slots().map(|slot| block.columns[slot.column as usize].clone()).collect();
    let values = projection.apply(&Block { columns, rows: block.rows })?;
    Ok(true_rows(&grainlog_functions::truth(&values.columns[0], &ty)?))
}

/// An expression of a table's definition.
pub(crate) struct TableExpression {
    pub expr: Expr,
    /// Whether a row always gives the same value, as it does not with `now()` or `rand()`.
    pub is_repeatable: bool,
}

pub(crate) fn bind_table_expression(
    text: &str,
    schema: &Arc<TableSchema>,
    source: SourceId,
) -> Result<TableExpression> {
    let ast = Parser::new(text, &[]).whole_expression()?;
    let mut binder = Binder::new(None);
    let mut scope = Scope::new(vec![Source::unwritten_rows(schema.clone(), source)]);
    let expr = binder.expression(&ast, &mut scope)?;
    Ok(TableExpression { is_repeatable: !binder.has_read_clock && expr.is_deterministic(), expr })
}

/// The functions that the binder supplies itself, beyond the scalar and the aggregate ones.
pub(crate) fn own_function_names() -> impl Iterator<Item = &'static str> {
    ["CAST", "arrayJoin", "in", "notIn", "search"].into_iter().chain(server_values::names()).chain(window::names())
}

struct Binder<'a> {
    /// None for a table's own expressions, which must mean the same in every session.
    context: Option<&'a Context>,
    /// As a subquery's SETTINGS have left them.
    options: Options,
    now: SystemTime,
    has_read_clock: bool,
    /// The WITH items of the queries around the current one, the nearest last.
    with: Vec<&'a With>,
    sources: u32,
    joins: usize,
    regexes: usize,
    subqueries_named: usize,
    depth: usize,
    size: usize,
}

impl<'a> Binder<'a> {
    fn new(context: Option<&'a Context>) -> Self {
        Self {
            context,
            options: context.map(|context| context.settings.options).unwrap_or_default(),
            now: context.map_or_else(SystemTime::now, |context| context.started),
            has_read_clock: false,
            with: Vec::new(),
            sources: 0,
            joins: 0,
            regexes: 0,
            subqueries_named: 0,
            depth: 0,
            size: 0,
        }
    }

    fn context(&self) -> Result<&'a Context> {
        let message = "A table's expression cannot hold a subquery, or depend on the session";
        self.context.ok_or_else(|| Error::new(ErrorCode::BadArguments, message))
    }

    fn new_source(&mut self) -> SourceId {
        self.sources += 1;
        SourceId(self.sources)
    }

    /// Runs a step that may recurse.
    fn nested<T>(&mut self, cost: usize, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        limits::check_depth(self.depth + cost)?;
        self.depth += cost;
        let bound = step(self);
        self.depth -= cost;
        bound
    }

    /// Counts towards the size of the query with its aliases and CTEs written out.
    fn grow(&mut self, nodes: usize) -> Result<()> {
        self.size += nodes;
        self.context.map_or(Ok(()), |context| context.progress.check_cancelled())?;
        limits::check_size(self.size)
    }

    fn count_join(&mut self) -> Result<()> {
        self.joins += 1;
        limits::check_joins(self.joins)
    }

    /// A condition that is no part of the query's text. It sees the sources' columns, and none of the aliases.
    fn condition_in_text(&mut self, text: &str, sources: &mut Vec<Source>, clause: &str) -> Result<Expr> {
        let ast = Parser::new(text, &[]).whole_expression()?;
        let mut scope = Scope::new(std::mem::take(sources));
        // The counts carry over, as it may hold a subquery that leads to the same text again.
        let mut binder = Binder { with: Vec::new(), ..*self };
        let bound = binder.expression(&ast, &mut scope);
        (self.size, self.sources, *sources) = (binder.size, binder.sources, scope.sources);
        (self.has_read_clock, self.regexes) = (binder.has_read_clock, binder.regexes);
        select::condition(bound?, clause)
    }

    fn value(&mut self, ast: &'a Ast) -> Result<(ArrayRef, ColumnType)> {
        only_value(self.expression(ast, &mut Scope::new(Vec::new()))?)
    }
}
