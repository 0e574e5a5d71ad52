//! SELECT and UNION: their clauses, put in the order in which they apply.

use grainlog_types::keys::EXTRA_NAME;
use grainlog_types::{Error, ErrorCode, Field, Result};

use super::assemble::Clauses;
use super::column_name::column_name;
use super::scope::{Scope, Steps};
use super::{Binder, Output, Relation};
use crate::error::{bad_arguments, not_implemented};
use crate::expr::Expr;
use crate::limits::{SELECT_SIZE, SUBQUERY_DEPTH};
use crate::plan::{Columns, Paging, Plan, SortKey};
use crate::syntax::ast::{Ast, Direction, Literal, Query, Select, SelectItem, With};

impl<'a> Binder<'a> {
    pub(super) fn query(&mut self, query: &'a Query) -> Result<Relation> {
        self.nested(SUBQUERY_DEPTH, |binder| {
            let (outer_with, outer_options) = (binder.with.len(), binder.options);
            let relation = match query {
                Query::Select(select) => binder.select(select),
                Query::Union { branches, distinct_branches } => binder.union(branches, *distinct_branches),
            };
            binder.with.truncate(outer_with);
            binder.options = outer_options;
            relation
        })
    }

    fn union(&mut self, branches: &'a [Query], distinct_branches: usize) -> Result<Relation> {
        let mut relations = Vec::with_capacity(branches.len());
        for (branch, number) in branches.iter().zip(1..) {
            relations.push(self.query(branch)?);
            // The first branch's WITH holds for the others too.
            if let (Query::Select(first), 1) = (branch, number) {
                self.with.extend(&first.with);
            }
            if number == distinct_branches {
                let all = self.union_all(std::mem::take(&mut relations))?;
                let plan = Plan::Distinct { keys: all.expressions(), input: Box::new(all.plan) };
                relations.push(Relation { plan, outputs: all.outputs });
            }
        }
        self.union_all(relations)
    }

    fn union_all(&mut self, relations: Vec<Relation>) -> Result<Relation> {
        let mut fields = relations[0].fields();
        if let Some(other) = relations.iter().find(|relation| relation.outputs.len() != fields.len()) {
            let message =
                format!("One branch of a UNION has {} columns, and another {}", fields.len(), other.outputs.len());
            return Err(Error::new(ErrorCode::UnionAllResultStructuresMismatch, message));
        }
        for (position, Field { ty, .. }) in fields.iter_mut().enumerate() {
            let types: Vec<_> = relations.iter().map(|relation| relation.outputs[position].expr.ty().clone()).collect();
            if types.iter().any(|other| other != ty) {
                *ty = grainlog_functions::common_type(&types)?;
            }
        }
        let branches = relations.into_iter().map(|Relation { plan, outputs }| {
            let columns = outputs.into_iter().zip(&fields).map(|(output, field)| output.expr.cast(&field.ty));
            Ok((plan, columns.collect::<Result<_>>()?))
        });
        let branches = branches.collect::<Result<_>>()?;
        let (source, outputs) = self.new_outputs(fields);
        Ok(Relation { plan: Plan::Union { source, branches }, outputs })
    }

    fn select(&mut self, select: &'a Select) -> Result<Relation> {
        self.grow(SELECT_SIZE)?;
        let cap = self.obey_settings(select)?;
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
            unnests: Vec::new(),
            named_windows: &select.windows,
        });
        let clauses = self.clauses(select, &mut scope)?;
        let page = Paging {
            offset: select.offset.as_ref().map_or(Ok(0), |offset| self.count(offset, "OFFSET"))?,
            limit: select.limit.as_ref().map(|limit| self.count(limit, "LIMIT")).transpose()?,
        };
        let Some(steps) = scope.steps else { unreachable!("the steps were set above") };
        let Relation { plan, outputs } = self.assemble(plan, clauses, steps)?;
        Ok(Relation { plan: plan.limit(page), outputs }.capped(cap))
    }

    /// A subquery's own SETTINGS hold within it. Gives the `limit` that they set, or zero.
    fn obey_settings(&mut self, select: &Select) -> Result<u64> {
        if select.settings.is_empty() {
            return Ok(0);
        }
        let mut settings = self.environment()?.settings().clone();
        (settings.options, settings.limit) = (self.options, 0);
        settings.assign(&select.settings)?;
        if !settings.agrees_on_whole_query(self.environment()?.settings()) {
            return Err(not_implemented(
                "A time limit, a memory limit or additional_table_filters for a subquery alone",
            ));
        }
        self.options = settings.options;
        Ok(settings.limit)
    }

    fn clauses(&mut self, select: &'a Select, scope: &mut Scope<'a>) -> Result<Clauses> {
        let mut clauses = Clauses { is_distinct: select.distinct, ..Clauses::default() };
        for item in &select.items {
            self.select_item(item, scope, &mut clauses.outputs)?;
        }
        if clauses.outputs.is_empty() {
            return Err(bad_arguments("The SELECT is left with no columns"));
        }
        for filter in &select.filters {
            clauses.filters.push(condition(self.expression(filter, scope)?, "WHERE")?);
        }
        for key in &select.group_by {
            self.key(key, &clauses.outputs, scope)?.flatten("tuple", &mut clauses.group_by);
        }
        if let Some(having) = &select.having {
            clauses.having = Some(condition(self.expression(having, scope)?, "HAVING")?);
        }
        for order in &select.order_by {
            let key = self.key(&order.key, &clauses.outputs, scope)?;
            push_sort_keys(&key, order.direction, &mut clauses.order_by);
        }
        Ok(clauses)
    }

    fn select_item(&mut self, item: &'a SelectItem, scope: &mut Scope<'a>, outputs: &mut Vec<Output>) -> Result<()> {
        let (qualifier, except) = match item {
            SelectItem::Asterisk { qualifier, except } => (qualifier, except),
            SelectItem::Expression(ast) => {
                let expr = self.expression(ast, scope)?;
                outputs.push(Output { name: column_name(ast, scope, &mut self.subqueries_named), expr });
                return Ok(());
            }
        };
        for output in scope.asterisk(qualifier)? {
            self.grow(output.expr.size())?;
            outputs.extend(Some(output).filter(|output| !except.contains(&output.name)));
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

/// A tuple sorts as its members do, and a constant not at all.
pub(super) fn push_sort_keys(key: &Expr, direction: Direction, keys: &mut Vec<SortKey>) {
    let mut members = Vec::new();
    key.flatten("tuple", &mut members);
    keys.extend(members.into_iter().filter(|expr| !expr.is_uniform()).map(|expr| SortKey { expr, direction }));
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
    items.chain(&select.filters).chain(&select.having).chain(keys).try_for_each(|ast| scope.declare_aliases_in(ast))
}
