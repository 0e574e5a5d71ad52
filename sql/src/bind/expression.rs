//! Names, aliases and scalar subqueries.

use grainlog_types::Result;

use super::Binder;
use super::scope::Scope;
use super::subcolumn::member;
use crate::expr::Expr;
use crate::plan::{Deferred, Paging, Plan};
use crate::syntax::ast::{ASTERISK, Ast, Literal, Query, With};

impl<'a> Binder<'a> {
    pub(super) fn expression(&mut self, ast: &'a Ast, scope: &mut Scope<'a>) -> Result<Expr> {
        self.grow(1)?;
        let expr = self.nested(1, |binder| match ast {
            Ast::Literal(literal) => Ok(Expr::literal(literal)),
            Ast::Name(parts) => {
                let null = binder.reads_unknown_as_null.then(|| Expr::literal(&Literal::Null));
                binder.name(parts, scope)?.or(null).ok_or_else(|| scope.unknown_name(parts))
            }
            Ast::Alias(inner, _) if !scope.parameters.is_empty() => binder.expression(inner, scope),
            Ast::Alias(inner, name) => binder.alias(name, scope)?.map_or_else(|| binder.expression(inner, scope), Ok),
            Ast::Call(call) => binder.call(call, scope),
            Ast::Subquery { query, .. } => binder.scalar_subquery(query),
        });
        self.in_session_zone(expr?)
    }

    pub(super) fn expressions(&mut self, asts: &'a [Ast], scope: &mut Scope<'a>) -> Result<Vec<Expr>> {
        // A plain loop, as iterator adapters would deepen the stack at each level of a nest.
        let mut bound = Vec::with_capacity(asts.len());
        for ast in asts {
            match ast.arguments_of(ASTERISK) {
                Some(_) => bound.append(&mut self.all_columns(scope)?),
                None => bound.push(self.expression(ast, scope)?),
            }
        }
        Ok(bound)
    }

    fn all_columns(&mut self, scope: &Scope<'a>) -> Result<Vec<Expr>> {
        let columns = scope.asterisk(&[])?.into_iter();
        columns.map(|column| self.grow(column.expr.size()).and_then(|()| self.in_session_zone(column.expr))).collect()
    }

    /// A lambda's parameters come first, then this SELECT's aliases, its columns, and the WITH items around it.
    pub(super) fn name(&mut self, parts: &'a [String], scope: &mut Scope<'a>) -> Result<Option<Expr>> {
        if let [name] = parts
            && let Some(value) = scope.parameter(name)
        {
            return self.grow(value.size()).map(|()| Some(value.clone()));
        }
        if let [name] = parts
            && !(self.dialect.prefer_column_name_to_alias && scope.column(parts)?.is_some())
            && let Some(expr) = self.alias(name, scope)?
        {
            return Ok(Some(expr));
        }
        if let Some(column) = scope.column(parts)? {
            self.grow(column.expr.size() - 1)?;
            return Ok(Some(column.expr));
        }
        let [name] = parts else { return self.subcolumn(parts, scope) };
        match self.inherited_alias(name).filter(|_| !scope.open_aliases.contains(&name.as_str())) {
            Some(ast) => self.within_alias(name, ast, scope).map(Some),
            None => Ok(None),
        }
    }

    /// A part of whatever the longest start of the name means.
    fn subcolumn(&mut self, parts: &'a [String], scope: &mut Scope<'a>) -> Result<Option<Expr>> {
        for length in (1..parts.len()).rev() {
            let owner = match length {
                1 => self.name(&parts[..1], scope)?,
                _ => scope.column(&parts[..length])?.map(|column| column.expr),
            };
            if let Some(part) = owner.map(|owner| member(owner, &parts[length..])).transpose()?.flatten() {
                return self.grow(part.size()).map(|()| Some(part));
            }
        }
        Ok(None)
    }

    pub(super) fn inherited_alias(&self, name: &str) -> Option<&'a Ast> {
        self.with.iter().rev().find_map(|item| match item {
            With::Expression(alias, ast) if alias == name => Some(ast),
            _ => None,
        })
    }

    fn alias(&mut self, name: &'a str, scope: &mut Scope<'a>) -> Result<Option<Expr>> {
        let Some(alias) = scope.aliases.get(name) else { return Ok(None) };
        if scope.open_aliases.contains(&name) {
            scope.cycles += usize::from(scope.open_aliases.last() != Some(&name));
            return Ok(None);
        }
        if let Some(expr) = alias.bound.clone() {
            self.grow(expr.size())?;
            return Ok(Some(expr));
        }
        let cycles = scope.cycles;
        let expr = self.within_alias(name, alias.ast, scope)?;
        if let Some(alias) = scope.aliases.get_mut(name).filter(|_| scope.cycles == cycles) {
            alias.bound = Some(expr.clone());
        }
        Ok(Some(expr))
    }

    fn within_alias(&mut self, name: &'a str, ast: &'a Ast, scope: &mut Scope<'a>) -> Result<Expr> {
        scope.open_aliases.push(name);
        // An alias means the same within a lambda as outside it.
        let parameters = std::mem::take(&mut scope.parameters);
        let expr = self.expression(ast, scope);
        scope.parameters = parameters;
        scope.open_aliases.pop();
        expr
    }

    /// Its one value, or a tuple of its columns. It is NULL if there is no row.
    fn scalar_subquery(&mut self, query: &'a Query) -> Result<Expr> {
        let relation = self.query(query)?;
        let value = Expr::combine("tuple", relation.expressions())?;
        self.only_value_of(relation.plan.limit(Paging::first(2)), value)
    }

    pub(super) fn exists(&mut self, query: &'a Query) -> Result<Expr> {
        let first_row = self.query(query)?.plan.limit(Paging::first(1));
        Expr::call("isNotNull", vec![self.only_value_of(first_row, Expr::zero())?])
    }

    fn only_value_of(&mut self, plan: Plan, value: Expr) -> Result<Expr> {
        let (environment, ty) = (self.environment()?, value.ty().clone().nullable());
        match self.defer(Deferred::Scalar(Box::new(plan), value)) {
            Ok(id) => Ok(Expr::deferred(id, format!("({id})"), ty.base().defaults(1), ty)),
            Err(subquery) => Ok(Expr::constant(environment.evaluate(subquery)?.remove(0), ty)),
        }
    }
}
