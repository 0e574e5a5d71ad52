//! SELECT: its clauses, put in the order in which they apply.

use grainlog_types::keys::EXTRA_NAME;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::assemble::Clauses;
use super::column_name::column_name;
use super::grouping_sets::key_sets;
use super::scope::{Alias, Scope, Steps};
use super::{Binder, Output, Relation};
use crate::error::{bad_arguments, not_implemented};
use crate::expr::Expr;
use crate::limits::{SELECT_SIZE, SUBQUERY_DEPTH};
use crate::plan::{Columns, Paging, Plan, Ranking, SortKey, WindowCall, WindowFunction};
use crate::settings::Settings;
use crate::syntax::ast::{Ast, Frame, FrameBound, Limit, Literal, Order, Query, Select, SelectItem, With};

impl<'a> Binder<'a> {
    pub(super) fn query(&mut self, query: &'a Query) -> Result<Relation> {
        self.nested(SUBQUERY_DEPTH, |binder| {
            let (outer_with, outer_settings) = (binder.with.len(), (binder.options, binder.dialect));
            let relation = match query {
                Query::Select(select) => binder.select(select),
                Query::Union { branches, operators } => binder.combined(branches, operators),
            };
            binder.with.truncate(outer_with);
            (binder.options, binder.dialect) = outer_settings;
            relation
        })
    }

    fn select(&mut self, select: &'a Select) -> Result<Relation> {
        self.grow(SELECT_SIZE)?;
        let own_settings = self.obey_settings(select)?;
        self.with.extend(&select.with);
        let mut scope = Scope::new(Vec::new());
        declare_aliases(select, &mut scope)?;
        let is_extra = |name: &String| name.starts_with(EXTRA_NAME);
        scope.groups_by_extra =
            select.group_by.iter().any(|key| matches!(key, Ast::Name(parts) if parts.iter().any(is_extra)));
        let plan = self.joined_sources(select, &mut scope)?;
        scope.steps = Some(Steps {
            aggregates: Columns::new(self.new_source()),
            windows: Columns::new(self.new_source()),
            volatile: Columns::new(self.new_source()),
            groupings: Columns::new(self.new_source()),
            unnests: Vec::new(),
            named_windows: &select.windows,
        });
        let mut clauses = self.clauses(select, &mut scope)?;
        let Some(steps) = scope.steps.take() else { unreachable!("the steps were set above") };
        let mut relation = self.assemble(plan, &mut clauses, steps)?;
        relation = self.filled(relation, select, &mut clauses, &mut scope)?;
        if let Some((limit, _)) = &select.limit_by {
            let (keys, of_each) = (self.group_keys(&clauses.limit_by).items, Some(self.paging(limit)?));
            relation.plan = Plan::Distinct { input: Box::new(relation.plan), keys, of_each };
        }
        let page = self.paging(&select.limit)?;
        relation.plan = match page.end().filter(|_| select.has_ties) {
            Some(end) => self.with_ties(relation.plan, clauses, end)?.limit(Paging { limit: None, ..page }),
            None => relation.plan.limit(page),
        };
        Ok(own_settings.iter().fold(relation, |relation, settings| relation.capped(settings)))
    }

    /// The first `end` rows, and those that tie with the last of them.
    fn with_ties(&mut self, input: Plan, clauses: Clauses, end: u64) -> Result<Plan> {
        if !clauses.filled_keys.is_empty() {
            return Err(not_implemented("WITH TIES beside WITH FILL"));
        }
        let frame = Frame { by_rows: false, start: FrameBound::Preceding(None), end: FrameBound::CurrentRow };
        let (function, order_by) = (WindowFunction::Ranking(Ranking::Rank), clauses.order_by.clone());
        let mut calls = Columns::new(self.new_source());
        let call = WindowCall { function, partition_by: Vec::new(), order_by, frame };
        let rank = calls.add(call, "rank()".to_owned(), ColumnType::UInt64);
        let is_within = Expr::call("lessOrEquals", vec![rank, Expr::unsigned(end)])?;
        Ok(Plan::Window { input: Box::new(input), calls }.filter(&is_within)?.sort(clauses.order_by))
    }

    fn paging(&mut self, Limit { count, offset }: &'a Limit) -> Result<Paging> {
        Ok(Paging {
            offset: offset.as_ref().map_or(Ok(0), |offset| self.count(offset, "OFFSET"))?,
            limit: count.as_ref().map(|count| self.count(count, "LIMIT")).transpose()?,
        })
    }

    /// A subquery's own SETTINGS hold within it. Gives them, if it has any.
    fn obey_settings(&mut self, select: &Select) -> Result<Option<Box<Settings>>> {
        if select.settings.is_empty() {
            return Ok(None);
        }
        let mut settings = Box::new(self.environment()?.settings().clone());
        (settings.options, settings.dialect, settings.limit, settings.offset) = (self.options, self.dialect, 0, 0);
        settings.assign(&select.settings)?;
        if !settings.agrees_on_whole_query(self.environment()?.settings()) {
            return Err(not_implemented(
                "A limit that fails the query, a time zone or additional_table_filters for a subquery alone",
            ));
        }
        (self.options, self.dialect) = (settings.options, settings.dialect);
        Ok(Some(settings))
    }

    fn clauses(&mut self, select: &'a Select, scope: &mut Scope<'a>) -> Result<Clauses> {
        let mut clauses = Clauses { is_distinct: select.distinct, has_ties: select.has_ties, ..Clauses::default() };
        for item in &select.items {
            self.select_item(item, scope, &mut clauses.outputs)?;
        }
        if clauses.outputs.is_empty() {
            return Err(bad_arguments("The SELECT is left with no columns"));
        }
        for filter in &select.filters {
            clauses.filters.push(condition(self.expression(filter, scope)?, "WHERE")?);
        }
        self.group_by(select, &mut clauses, scope)?;
        if let Some(having) = &select.having {
            clauses.having = Some(condition(self.expression(having, scope)?, "HAVING")?);
        }
        if let Some(qualify) = &select.qualify {
            clauses.qualify = Some(condition(self.expression(qualify, scope)?, "QUALIFY")?);
        }
        self.order_by(select, &mut clauses, scope)?;
        for key in select.limit_by.iter().flat_map(|(_, keys)| keys) {
            match is_all(key, scope)? {
                true => clauses.limit_by.append(&mut plain_parts(&clauses.outputs, scope)),
                false => self.key(key, &clauses.outputs, scope)?.flatten("tuple", &mut clauses.limit_by),
            }
        }
        Ok(clauses)
    }

    fn group_by(&mut self, select: &'a Select, clauses: &mut Clauses, scope: &mut Scope<'a>) -> Result<()> {
        let mut keys = vec![Vec::new(); select.group_by.len()];
        for (key, members) in select.group_by.iter().zip(&mut keys) {
            self.key(key, &clauses.outputs, scope)?.flatten("tuple", members);
        }
        if select.groups_by_all {
            keys = plain_parts(&clauses.outputs, scope).into_iter().map(|key| vec![key]).collect();
        }
        clauses.key_sets = key_sets(&select.grouping, &keys)?;
        clauses.group_by = keys.concat();
        Ok(())
    }

    fn order_by(&mut self, select: &'a Select, clauses: &mut Clauses, scope: &mut Scope<'a>) -> Result<()> {
        // A constant orders nothing, but a filled row takes its value from the keys.
        let is_filled = select.order_by.iter().any(|order| order.fill.is_some());
        for Order { key, direction, fill } in &select.order_by {
            let mut members = Vec::new();
            match select.order_by.len() == 1 && is_all(key, scope)? {
                true => clauses.outputs.iter().for_each(|output| output.expr.flatten("tuple", &mut members)),
                false if fill.is_some() => members.push(self.key(key, &clauses.outputs, scope)?),
                false => self.key(key, &clauses.outputs, scope)?.flatten("tuple", &mut members),
            }
            clauses.filled_keys.extend(fill.as_ref().map(|_| clauses.order_by.len()));
            members.retain(|expr| is_filled || !expr.is_uniform());
            clauses.order_by.extend(members.into_iter().map(|expr| SortKey { expr, direction: *direction }));
        }
        match (&select.interpolate, &clauses.filled_keys[..]) {
            (Some(_), []) => Err(bad_arguments("INTERPOLATE needs an ORDER BY … WITH FILL")),
            _ => Ok(()),
        }
    }

    fn select_item(&mut self, item: &'a SelectItem, scope: &mut Scope<'a>, outputs: &mut Vec<Output>) -> Result<()> {
        let (qualifier, except, replace) = match item {
            SelectItem::Asterisk { qualifier, except, replace } => (qualifier, except, replace),
            SelectItem::Expression(ast) => {
                let expr = self.expression(ast, scope)?;
                outputs.push(Output { name: column_name(ast, scope, &mut self.subqueries_named), expr });
                return Ok(());
            }
        };
        let mut replaced = Vec::new();
        for mut output in scope.asterisk(qualifier)? {
            if let Some((name, ast)) = replace.iter().find(|(name, _)| *name == output.name) {
                output.expr = self.expression(ast, scope)?;
                replaced.push((name, Alias { ast, bound: Some(output.expr.clone()) }));
            }
            self.grow(output.expr.size())?;
            outputs.extend(Some(output).filter(|output| !except.contains(&output.name)));
        }
        // From here on, each name means its replacement. Not before, or two columns could not be swapped.
        for (name, alias) in replaced {
            scope.aliases.entry(name).or_insert(alias);
        }
        Ok(())
    }

    /// A key of GROUP BY or ORDER BY. A bare integer is the position of a column, from the end if it is negative.
    fn key(&mut self, ast: &'a Ast, outputs: &[Output], scope: &mut Scope<'a>) -> Result<Expr> {
        let (written, position) = match *ast {
            Ast::Literal(Literal::Unsigned(n)) => (i128::from(n), i128::from(n) - 1),
            Ast::Literal(Literal::Negative(n)) => (i128::from(n), i128::from(n) + outputs.len() as i128),
            _ => return self.expression(ast, scope),
        };
        let output = usize::try_from(position).ok().and_then(|position| outputs.get(position)).ok_or_else(|| {
            bad_arguments(format!("There is no column at position {written}: the SELECT has {}", outputs.len()))
        })?;
        self.grow(output.expr.size())?;
        Ok(output.expr.clone())
    }
}

/// Whether a key is the word ALL, and names nothing.
fn is_all(key: &Ast, scope: &Scope<'_>) -> Result<bool> {
    let Ast::Name(parts) = key else { return Ok(false) };
    let is_word = parts.len() == 1 && parts[0].eq_ignore_ascii_case("ALL");
    Ok(is_word && !scope.aliases.contains_key(&*parts[0]) && scope.column(parts)?.is_none())
}

/// The largest parts of the outputs that hold no aggregate and no window function.
fn plain_parts(outputs: &[Output], scope: &Scope<'_>) -> Vec<Expr> {
    let is_computed = |expr: &Expr| scope.steps.as_ref().is_some_and(|it| it.refuse_aggregates(expr, "").is_err());
    let (mut parts, mut open) = (Vec::new(), Vec::from_iter(outputs.iter().rev().map(|output| &output.expr)));
    while let Some(expr) = open.pop() {
        match is_computed(expr) {
            true => open.extend(expr.as_call().into_iter().flat_map(|call| call.arguments.iter().rev())),
            false => parts.extend(Some(expr.clone()).filter(|expr| !expr.is_uniform())),
        }
    }
    parts
}

pub(super) fn condition(expr: Expr, clause: &str) -> Result<Expr> {
    if expr.is_condition() {
        return Ok(expr);
    }
    let message = format!("The condition of {clause} must be a number or a Bool, but {expr} is a {}", expr.ty());
    Err(Error::new(ErrorCode::IllegalTypeOfColumnForFilter, message))
}

fn declare_aliases<'a>(select: &'a Select, scope: &mut Scope<'a>) -> Result<()> {
    for item in &select.with {
        if let With::Expression(name, ast) = item {
            scope.declare_alias(name, ast)?;
        }
    }
    let items = select.items.iter().filter_map(|item| match item {
        SelectItem::Expression(ast) => Some(ast),
        SelectItem::Asterisk { .. } => None,
    });
    let keys = select.group_by.iter().chain(select.order_by.iter().map(|order| &order.key));
    items
        .chain(&select.filters)
        .chain(&select.having)
        .chain(&select.qualify)
        .chain(keys)
        .try_for_each(|ast| scope.declare_aliases_in(ast))
}
