//! IN.

use arrow::array::{ArrayRef, AsArray};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::scope::Scope;
use super::{Binder, Relation};
use crate::expr::{DeferredId, Expr, LiteralColumns, Members};
use crate::plan::Deferred;
use crate::syntax::ast::{Ast, Literal, TableName};

/// The right side of IN.
#[derive(Default)]
struct Set {
    constants: Vec<(ColumnType, ArrayRef)>,
    /// The members that differ from row to row.
    computed: Vec<Expr>,
    is_queried: bool,
    subquery: Option<DeferredId>,
}

impl<'a> Binder<'a> {
    pub(super) fn membership(
        &mut self,
        needle: &'a Ast,
        set: &'a Ast,
        negated: bool,
        scope: &mut Scope<'a>,
    ) -> Result<Expr> {
        let needle = self.expression(needle, scope)?;
        let set = self.set(needle.ty(), set, scope)?;
        let may_prune = !set.is_queried || self.options.enable_join_runtime_filters;
        // As constants they are put to the indexes, and compared by IN's own rules.
        if let Some(member) = set.computed.iter().find(|member| member.is_uniform()) {
            return Err(Error::new(ErrorCode::IllegalColumn, format!("IN needs the value of {member}")));
        }
        test(needle, Members { columns: set.constants, may_prune, subquery: set.subquery }, set.computed, negated)
    }

    fn set(&mut self, needle: &ColumnType, ast: &'a Ast, scope: &mut Scope<'a>) -> Result<Set> {
        let written = ast.arguments_of("tuple").or(ast.arguments_of("array").filter(|_| !is_array(needle)));
        let relation = match (ast, written) {
            (_, Some(members))
                if !is_tuple(needle) || members.iter().all(|member| member.arguments_of("tuple").is_some()) =>
            {
                return self.listed_set(needle, members, scope);
            }
            (Ast::Subquery { query, .. }, _) => self.query(query)?,
            (Ast::Name(parts), _) => match (self.name(parts, scope)?, &parts[..]) {
                (Some(expr), _) => return Ok(unpack(needle, expr.as_written_beside(needle)?)),
                (None, [database @ .., table]) if database.len() <= 1 => {
                    let name = TableName { database: database.first().cloned(), table: table.clone() };
                    let (plan, source) = self.table(&name)?;
                    Relation { plan, outputs: source.asterisk() }
                }
                _ => return Err(scope.unknown_name(parts)),
            },
            _ => return Ok(unpack(needle, self.expression(ast, scope)?.as_written_beside(needle)?)),
        };
        self.queried_set(needle, relation)
    }

    fn listed_set(&mut self, needle: &ColumnType, members: &'a [Ast], scope: &mut Scope<'a>) -> Result<Set> {
        let (mut constants, mut computed) = (LiteralColumns::default(), Vec::new());
        for member in members {
            if let Ast::Literal(literal) = member
                && !matches!(literal, Literal::LongFloat(..))
            {
                constants.push_literal(literal);
                continue;
            }
            let member = self.expression(member, scope)?.as_written_beside(needle)?;
            match member.as_constant() {
                Some(value) => constants.push_value(value.clone(), member.ty()),
                None => computed.push(member),
            }
        }
        Ok(Set { constants: constants.into_groups()?, computed, ..Set::default() })
    }

    fn queried_set(&mut self, needle: &ColumnType, relation: Relation) -> Result<Set> {
        let width = if let ColumnType::Tuple(members) = needle { members.len() } else { 1 };
        if ![1, width].contains(&relation.outputs.len()) {
            let message =
                format!("The left side of IN has {width} columns, and its subquery {}", relation.outputs.len());
            return Err(Error::new(ErrorCode::NumberOfColumnsDoesntMatch, message));
        }
        let member = Expr::combine("tuple", relation.expressions())?;
        let ty = member.ty().clone();
        let (blocks, subquery) = match self.defer(Deferred::Set(Box::new(relation.plan), member)) {
            Ok(id) => (vec![ty.defaults(0)], Some(id)),
            Err(subquery) => (self.environment()?.evaluate(subquery)?, None),
        };
        let constants = blocks.into_iter().map(|values| (ty.clone(), values)).collect();
        Ok(Set { constants, computed: Vec::new(), is_queried: true, subquery })
    }
}

fn is_tuple(ty: &ColumnType) -> bool {
    matches!(ty, ColumnType::Tuple(_))
}

fn is_array(ty: &ColumnType) -> bool {
    matches!(ty, ColumnType::Array(_))
}

/// The members of a value: an array's or a tuple's, unless it is itself one to compare with.
fn unpack(needle: &ColumnType, set: Expr) -> Set {
    let Some(value) = set.as_constant() else { return Set { computed: vec![set], ..Set::default() } };
    let constants = match set.ty() {
        ColumnType::Array(item) if !is_array(needle) || is_array(item) => {
            vec![((**item).clone(), value.as_list::<i32>().value(0))]
        }
        ColumnType::Tuple(members) if !is_tuple(needle) || members.iter().all(is_tuple) => {
            members.iter().cloned().zip(value.as_struct().columns().iter().cloned()).collect()
        }
        ty => vec![(ty.clone(), value.clone())],
    };
    Set { constants, ..Set::default() }
}

fn test(needle: Expr, constants: Members, computed: Vec<Expr>, negated: bool) -> Result<Expr> {
    if computed.is_empty() {
        return needle.in_set(constants, negated);
    }
    let mut tests = vec![needle.clone().in_set(constants, false)?];
    for member in computed {
        let found = match is_array(member.ty()) && !is_array(needle.ty()) {
            true => Expr::call("has", vec![member, needle.clone()])?,
            false => Expr::call("equals", vec![needle.clone(), member])?,
        };
        // A NULL among the members is ignored. A NULL on the left makes the first test NULL.
        tests.push(Expr::call("ifNull", vec![found, Expr::zero()])?);
    }
    let found = Expr::call("or", tests)?;
    if negated { Expr::call("not", vec![found]) } else { Ok(found) }
}
