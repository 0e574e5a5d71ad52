//! From a syntax tree to a plan: names are resolved and types are checked, by ClickHouse's rules.

mod aggregate;
mod array_join;
mod assemble;
mod call;
mod column_name;
mod environment;
mod expression;
mod extra;
mod fill;
mod from;
mod grouping_sets;
mod join;
mod lambda;
mod membership;
mod refusals;
mod row_filter;
mod scope;
mod search;
mod select;
mod server_values;
mod set_operation;
mod source;
mod stored;
mod subcolumn;
mod summed;
mod table_function;
mod text_index;
mod time_zone;
mod view;
mod window;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use grainlog_engine::TableSchema;
use grainlog_functions::higher_order;
use grainlog_types::{Block, ColumnType, Error, ErrorCode, Field, Result, Zone};

pub(crate) use self::environment::Environment;
use self::scope::Scope;
use self::source::Source;
pub(crate) use self::stored::{
    BoundSchemas, TableExpression, bind_alias, bind_rule_expression, bind_table_expression, columns_read_by,
    named_columns, stored_expressions,
};
pub(crate) use self::table_function::TABLE_FUNCTIONS;
pub(crate) use self::text_index::{TextOptions, Tokenizer};
pub(crate) use self::time_zone::with_zone;
pub(crate) use self::view::bind_new_view;
use crate::columns::true_rows;
use crate::expr::{DeferredId, Expr, Projection, SourceId};
use crate::limits;
use crate::plan::{Deferred, Paging, Plan, QueryPlan, Scan};
use crate::settings::{Dialect, Options, Settings};
use crate::syntax::Parser;
use crate::syntax::ast::{Ast, Query, SourceKind, TableName, With};

/// A bound query: a plan, and the result's columns as expressions over it.
struct Relation {
    pub plan: Plan,
    pub outputs: Vec<Output>,
}

#[derive(Clone)]
struct Output {
    pub name: String,
    pub expr: Expr,
}

impl Output {
    fn field(&self) -> Field {
        Field::new(&self.name, self.expr.ty().clone())
    }
}

impl Relation {
    fn fields(&self) -> Vec<Field> {
        self.outputs.iter().map(Output::field).collect()
    }

    fn expressions(&self) -> Vec<Expr> {
        self.outputs.iter().map(|output| output.expr.clone()).collect()
    }

    /// Obeys the settings `offset` and `limit`.
    fn capped(self, settings: &Settings) -> Self {
        let page = Paging { offset: settings.offset, limit: Some(settings.limit).filter(|limit| *limit > 0) };
        Self { plan: self.plan.limit(page), ..self }
    }
}

/// What [`bind_query`] makes of a query.
pub(crate) struct BoundQuery {
    pub plan: QueryPlan,
    /// Whether the time or a subquery's result has gone into the plan, which is then right for this one run alone.
    pub has_fixed_values: bool,
}

/// The time and the results of subqueries are left for the plan to find, unless its shape depends on them, as it does
/// in `quantile((SELECT 0.9))(x)`. That shows as an error, and the query is then bound again with the values at hand.
pub(crate) fn bind_query(environment: &dyn Environment, query: &Query) -> Result<BoundQuery> {
    let mut binder = Binder { deferred: Some(Vec::new()), ..Binder::at_once(Some(environment)) };
    match binder.whole_query(query) {
        Err(_) if binder.deferred.is_some_and(|it| !it.is_empty()) => bind_query_with_values(environment, query),
        bound => bound,
    }
}

/// Runs each subquery as it is met, and makes a constant of its result.
pub(crate) fn bind_query_with_values(environment: &dyn Environment, query: &Query) -> Result<BoundQuery> {
    Binder::at_once(Some(environment)).whole_query(query)
}

/// The columns of what may follow FROM.
pub(crate) fn bind_source(environment: &dyn Environment, source: &SourceKind) -> Result<Vec<Field>> {
    Ok(Binder::at_once(Some(environment)).all_of(source)?.fields())
}

/// The rows of a stored table that pass a condition.
pub(crate) fn bind_filtered_table(
    environment: &dyn Environment,
    name: &TableName,
    condition: &Ast,
) -> Result<Box<Scan>> {
    let mut binder = Binder::at_once(Some(environment));
    let (plan, source) = binder.table(name)?;
    let condition = select::condition(binder.expression(condition, &mut Scope::new(vec![source]))?, "WHERE")?;
    match plan.filter(&condition)? {
        Plan::Scan(scan) if condition.is_deterministic() => Ok(scan),
        _ => Err(Error::new(ErrorCode::BadArguments, "The condition must give the same answer each time for a row")),
    }
}

/// The value of an expression that reads no column, as one row, and its type.
pub(crate) fn evaluate_alone(environment: &dyn Environment, ast: &Ast) -> Result<(ArrayRef, ColumnType)> {
    Binder::at_once(Some(environment)).value(ast)
}

/// As [`evaluate_alone`], for a value that is to be stored as `ty`.
pub(crate) fn evaluate_for(
    environment: &dyn Environment,
    ast: &Ast,
    ty: &ColumnType,
) -> Result<(ArrayRef, ColumnType)> {
    only_value(Binder::at_once(Some(environment)).expression(ast, &mut Scope::new(Vec::new()))?.as_written_for(ty)?)
}

fn only_value(expr: Expr) -> Result<(ArrayRef, ColumnType)> {
    let ty = expr.ty().clone();
    let mut row = Projection::new(vec![expr]).apply(&Block { columns: Vec::new(), rows: 1 })?;
    Ok((row.columns.remove(0), ty))
}

/// The rows of a block that pass a condition on its columns.
pub(crate) fn matching_rows(
    environment: &dyn Environment,
    condition: &Ast,
    fields: Vec<Field>,
    block: &Block,
) -> Result<BooleanBuffer> {
    let mut binder = Binder::at_once(Some(environment));
    let mut scope = Scope::new(vec![Source::outputs(binder.new_outputs(fields).1)]);
    let condition = select::condition(binder.expression(condition, &mut scope)?, "WHERE")?;
    let (ty, projection) = (condition.ty().clone(), Projection::new(vec![condition]));
    let columns = projection.input_slots().map(|slot| block.columns[slot.column as usize].clone()).collect();
    let values = projection.apply(&Block { columns, rows: block.rows })?;
    Ok(true_rows(&grainlog_functions::truth(&values.columns[0], &ty)?))
}

/// The functions that the binder supplies itself, beyond the scalar and the aggregate ones.
pub(crate) fn own_function_names() -> impl Iterator<Item = &'static str> {
    let special = ["CAST", "arrayJoin", "exists", "getSubcolumn", "grouping", "in", "indexHint", "notIn", "search"];
    special.into_iter().chain(higher_order::names()).chain(server_values::names()).chain(window::names())
}

struct Binder<'a> {
    /// None for a table's own expressions, which must mean the same in every session.
    environment: Option<&'a dyn Environment>,
    /// As a subquery's SETTINGS have left them.
    options: Options,
    dialect: Dialect,
    now: SystemTime,
    /// The values that the plan is to find. None while each is found at once.
    deferred: Option<Vec<Deferred>>,
    has_fixed_values: bool,
    /// For a rule, whose keys may come with later rows.
    reads_unknown_as_null: bool,
    /// The WITH items of the queries around the current one, the nearest last.
    with: Vec<&'a With>,
    sources: u32,
    /// The stored tables among the sources.
    tables: Vec<(SourceId, Arc<TableSchema>)>,
    joins: usize,
    regexes: usize,
    /// Those that `match` has been given.
    matched: HashSet<Vec<u8>>,
    subqueries_named: usize,
    depth: usize,
    size: usize,
}

impl<'a> Binder<'a> {
    fn at_once(environment: Option<&'a dyn Environment>) -> Self {
        Self {
            environment,
            options: environment.map(|it| it.settings().options).unwrap_or_default(),
            dialect: environment.map(|it| it.settings().dialect).unwrap_or_default(),
            now: environment.map_or_else(SystemTime::now, |it| it.started()),
            deferred: None,
            has_fixed_values: false,
            reads_unknown_as_null: false,
            with: Vec::new(),
            sources: 0,
            tables: Vec::new(),
            joins: 0,
            regexes: 0,
            matched: HashSet::new(),
            subqueries_named: 0,
            depth: 0,
            size: 0,
        }
    }

    fn environment(&self) -> Result<&'a dyn Environment> {
        let message = "A table's expression cannot hold a subquery, or depend on the session";
        self.environment.ok_or_else(|| Error::new(ErrorCode::BadArguments, message))
    }

    fn whole_query(&mut self, query: &'a Query) -> Result<BoundQuery> {
        let Relation { plan, outputs } = self.query(query)?.capped(self.environment()?.settings());
        let outputs = outputs.into_iter().map(|output| Ok((output.name, self.in_session_zone(output.expr)?)));
        let (names, outputs) = outputs.collect::<Result<_>>()?;
        let plan = QueryPlan { deferred: self.deferred.take().unwrap_or_default(), plan, outputs, names };
        Ok(BoundQuery { plan, has_fixed_values: self.has_fixed_values })
    }

    /// Leaves a value for the plan to find, or else gives it back to be found now.
    fn defer(&mut self, value: Deferred) -> Result<DeferredId, Deferred> {
        let Some(deferred) = &mut self.deferred else {
            self.has_fixed_values = true;
            return Err(value);
        };
        let is_same = |known: &Deferred| matches!((known, &value), (Deferred::Clock(a), Deferred::Clock(b)) if a == b);
        Ok(DeferredId(deferred.iter().position(is_same).unwrap_or_else(|| {
            deferred.push(value);
            deferred.len() - 1
        })))
    }

    /// `None` for UTC.
    fn session_zone(&self) -> Option<Zone> {
        self.environment?.settings().zone
    }

    fn in_session_zone(&self, expr: Expr) -> Result<Expr> {
        match self.session_zone() {
            Some(zone) => time_zone::shown_in(zone, expr),
            None => Ok(expr),
        }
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
        self.environment.map_or(Ok(()), |it| it.progress().check_cancelled())?;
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
        let mut binder = Binder {
            with: Vec::new(),
            deferred: self.deferred.take(),
            tables: self.tables.clone(),
            matched: HashSet::new(),
            ..*self
        };
        let bound = binder.expression(&ast, &mut scope);
        (self.size, self.sources, *sources) = (binder.size, binder.sources, scope.sources);
        (self.deferred, self.has_fixed_values, self.regexes) =
            (binder.deferred, binder.has_fixed_values, binder.regexes);
        select::condition(bound?, clause)
    }

    fn value(&mut self, ast: &'a Ast) -> Result<(ArrayRef, ColumnType)> {
        let deferred = self.deferred.take();
        let expr = self.expression(ast, &mut Scope::new(Vec::new()));
        self.deferred = deferred;
        only_value(expr?)
    }
}
