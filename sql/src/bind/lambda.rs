//! Calls that take a lambda.

use grainlog_functions::higher_order;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::Binder;
use super::scope::Scope;
use crate::error::bad_arguments;
use crate::expr::Expr;
use crate::syntax::ast::{Ast, Call, LAMBDA};

/// With a lambda, these work on what `arrayMap` makes of it.
const OVER_MAPPED: [&str; 6] = ["arraySum", "arrayMin", "arrayMax", "arrayAvg", "arrayProduct", "arrayCumSum"];
/// Without a lambda, these take the elements, or a map's keys, as they are.
const WITH_OPTIONAL_LAMBDA: [&str; 6] =
    ["arrayExists", "arrayAll", "arrayCount", "arrayReverseSort", "mapSort", "mapReverseSort"];

impl<'a> Binder<'a> {
    /// `None` if the call has nothing to do with lambdas.
    pub(super) fn lambda_call(&mut self, call: &'a Call, scope: &mut Scope<'a>) -> Result<Option<Expr>> {
        let name = call.name.as_str();
        if name == LAMBDA {
            return Err(bad_arguments("A lambda can only be the first argument of a function such as arrayMap"));
        }
        if let Some((names, body)) = self.lambda_named(name, scope) {
            let values = self.expressions(&call.arguments, scope)?;
            return self.lambda_body((names, body), values, scope).map(Some);
        }
        let Some(lambda) = call.arguments.first().and_then(|first| self.as_lambda(first, scope)) else {
            if WITH_OPTIONAL_LAMBDA.contains(&name) && call.arguments.len() == 1 {
                let lists = self.expressions(&call.arguments, scope)?;
                return self.over_elements(name, lists, |_, mut parameters| Ok(parameters.remove(0))).map(Some);
            }
            if grainlog_functions::canonical_name(name).is_none() && higher_order::names().any(|it| it == name) {
                let message = format!("The first argument of {name} must be a lambda, such as x -> x > 0");
                return Err(Error::new(ErrorCode::IllegalTypeOfArgument, message));
            }
            return Ok(None);
        };
        let (lists, is_over_mapped) = (self.expressions(&call.arguments[1..], scope)?, OVER_MAPPED.contains(&name));
        let expr =
            self.over_elements(if is_over_mapped { "arrayMap" } else { name }, lists, |binder, parameters| {
                let source = parameters[0].as_slot().map(|slot| slot.source).unwrap_or_default();
                let body = binder.lambda_body(lambda, parameters, scope)?;
                match scope.steps.as_ref().is_some_and(|steps| steps.inputs().any(|input| input.reads(source))) {
                    true => {
                        Err(bad_arguments("An aggregate, a window or an arrayJoin cannot read a lambda's parameter"))
                    }
                    false => Ok(body),
                }
            })?;
        if is_over_mapped { Expr::call(name, vec![expr]).map(Some) } else { Ok(Some(expr)) }
    }

    /// Calls a function that takes a lambda. `body` is given the parameters.
    pub(super) fn over_elements(
        &mut self,
        function: &str,
        lists: Vec<Expr>,
        body: impl FnOnce(&mut Self, Vec<Expr>) -> Result<Expr>,
    ) -> Result<Expr> {
        let types = higher_order::parameter_types(function, &Vec::from_iter(lists.iter().map(|it| it.ty().clone())))?;
        let (source, depth) = (self.new_source(), self.depth);
        let names: Vec<_> = (1..=types.len()).map(|number| format!("x{depth}_{number}")).collect();
        let parameters = types.into_iter().zip(&names).enumerate();
        let body = body(self, parameters.map(|(at, (ty, name))| Expr::column(source.slot(at), name, ty)).collect())?;
        Expr::call_with_lambda(function, (source, names, &body), lists)
    }

    fn lambda_body(
        &mut self,
        (names, body): (&'a [Ast], &'a Ast),
        mut values: Vec<Expr>,
        scope: &mut Scope<'a>,
    ) -> Result<Expr> {
        if let [tuple] = &values[..]
            && matches!(tuple.ty(), ColumnType::Tuple(members) if members.len() == names.len() && names.len() > 1)
        {
            let member = |position| Expr::call("tupleElement", vec![tuple.clone(), Expr::unsigned(position)]);
            values = (1..=names.len() as u64).map(member).collect::<Result<_>>()?;
        }
        if names.len() != values.len() {
            let message = format!("A lambda has {} parameters, and is given {} values", names.len(), values.len());
            return Err(Error::new(ErrorCode::NumberOfArgumentsDoesntMatch, message));
        }
        let outer = scope.parameters.len();
        scope.parameters.extend(names.iter().zip(values));
        let body = self.nested(2, |binder| binder.expression(body, scope));
        scope.parameters.truncate(outer);
        body
    }

    /// Its parameters and its body.
    fn as_lambda(&self, ast: &'a Ast, scope: &Scope<'a>) -> Option<(&'a [Ast], &'a Ast)> {
        match ast {
            Ast::Alias(inner, _) => parts_of(inner),
            Ast::Name(parts) if parts.len() == 1 && scope.parameter(&parts[0]).is_none() => {
                self.lambda_named(&parts[0], scope)
            }
            _ => parts_of(ast),
        }
    }

    fn lambda_named(&self, name: &str, scope: &Scope<'a>) -> Option<(&'a [Ast], &'a Ast)> {
        parts_of(scope.aliases.get(name).map(|alias| alias.ast).or_else(|| self.inherited_alias(name))?)
    }
}

fn parts_of(lambda: &Ast) -> Option<(&[Ast], &Ast)> {
    let [names, body] = lambda.arguments_of(LAMBDA)? else { return None };
    Some((names.arguments_of("tuple")?, body))
}
