//! Calls: those that the binder rewrites, and the way to the scalar and aggregate functions.

use arrow::array::{Array, AsArray};
use grainlog_engine::MemoryBudget;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::array_join::as_array;
use super::refusals::{not_an_aggregate, outside_select};
use super::scope::Scope;
use super::subcolumn::member;
use super::time_zone::{call_in, with_zone};
use super::{Binder, server_values};
use crate::aggregate::AggregateName;
use crate::error::{argument_count, bad_arguments, not_implemented};
use crate::expr::{Expr, comma_separated};
use crate::limits;
use crate::plan::Unnest;
use crate::syntax::ast::{Ast, BETWEEN, Call, Literal, NOT_BETWEEN};

/// A query has too few elements for constants of this size to matter.
const SMALL_CONSTANT_BYTES: usize = 256;

impl<'a> Binder<'a> {
    pub(super) fn call(&mut self, call: &'a Call, scope: &mut Scope<'a>) -> Result<Expr> {
        if let Some(window) = &call.over {
            return self.nested(2, |binder| binder.window_call(call, window, scope));
        }
        if let Some(name) = AggregateName::parse(&call.name) {
            return self.nested(1, |binder| binder.aggregate_call(call, name, scope));
        }
        if let Some(name) = call.name.strip_suffix("ForEach").and_then(|it| AggregateName::parse(&format!("{it}Map"))) {
            return self.nested(1, |binder| binder.aggregate_by_position(call, name, scope));
        }
        if !call.parameters.is_empty() {
            return Err(not_an_aggregate(&call.name));
        }
        if let Some(expr) = self.nested(1, |binder| binder.lambda_call(call, scope))? {
            return self.count_memory_of(expr);
        }
        match (call.name.as_str(), &call.arguments[..]) {
            ("exists", [Ast::Subquery { query, .. }]) => self.exists(query),
            ("in" | "notIn", [needle, set]) => {
                self.nested(1, |binder| binder.membership(needle, set, call.name == "notIn", scope))
            }
            ("plus" | "minus" | "toStartOfInterval", arguments)
                if arguments.iter().any(|argument| self.interval(argument, scope).is_some()) =>
            {
                self.interval_call(call, scope)
            }
            (name, arguments) if name == "multiIf" || name.eq_ignore_ascii_case("if") => {
                self.conditional(name, arguments, scope)
            }
            (name, arguments) => {
                let casts_literal = matches!(name, "CAST" | "_CAST") && arguments.first().is_some_and(is_literal);
                let mut arguments = self.expressions(arguments, scope)?;
                if casts_literal
                    && let [value, ty] = &mut arguments[..]
                    && let Some(ty) = ty.as_str()
                {
                    *value = value.literal_for(&ty.parse()?)?;
                }
                self.count_regexes(name, &arguments)?;
                self.scalar_call(name, arguments, scope).and_then(|expr| self.count_memory_of(expr))
            }
        }
    }

    fn count_regexes(&mut self, function: &str, arguments: &[Expr]) -> Result<()> {
        self.regexes += match (grainlog_functions::canonical_name(function), arguments) {
            // One that is put to several texts is compiled once.
            (Some("match"), [_, regex]) if let Some(regex) = regex.as_bytes() => {
                self.matched.insert(regex.into()).into()
            }
            (Some("multiMatchAny"), [_, list]) => {
                list.as_constant().and_then(|list| list.as_list_opt::<i32>()).map_or(1, |list| list.value(0).len())
            }
            (Some(name), _) => (["match", "extract", "extractAll"].contains(&name) || name.contains("egexp")).into(),
            _ => 0,
        };
        limits::check_regexes(self.regexes)
    }

    /// A call on constants has been evaluated by now, and its value may be large.
    fn count_memory_of(&self, expr: Expr) -> Result<Expr> {
        if let Some((environment, value)) = self.environment.zip(expr.as_constant()) {
            environment.memory().hold(value.get_buffer_memory_size().saturating_sub(SMALL_CONSTANT_BYTES))?;
        }
        Ok(expr)
    }

    fn scalar_call(&mut self, name: &str, arguments: Vec<Expr>, scope: &mut Scope<'a>) -> Result<Expr> {
        let pair = |function, left: &Expr, right: &Expr| Expr::call(function, vec![left.clone(), right.clone()]);
        let expr = match (name, &arguments[..]) {
            (BETWEEN, [x, low, high]) => {
                pair("and", &pair("greaterOrEquals", x, low)?, &pair("lessOrEquals", x, high)?)?
            }
            (NOT_BETWEEN, [x, low, high]) => pair("or", &pair("less", x, low)?, &pair("greater", x, high)?)?,
            ("caseWithExpression", [subject, branches @ ..]) => {
                let mut branches = branches.to_vec();
                for branch in branches.chunks_exact_mut(2) {
                    branch[0] = pair("equals", subject, &branch[0])?;
                }
                Expr::call("multiIf", branches)?
            }
            // ClickHouse writes each constant as a `_CAST` in a query that it relays.
            ("CAST" | "_CAST", [value, ty]) => {
                let ty = ty.as_str().ok_or_else(|| bad_arguments("The type of a CAST must be a constant string"))?;
                let ty = self.session_zone().into_iter().fold(ty.parse()?, |ty, zone| with_zone(&ty, zone));
                let keeps_null = name == "CAST" && self.dialect.cast_keep_nullable && value.ty().is_nullable();
                // A large number is a Unix time, whose date depends on the zone.
                let value = match self.session_zone() {
                    zone @ Some(_) if *ty.base() == ColumnType::Date && value.ty().is_number() => {
                        call_in(zone, "toDate", vec![value.clone()])?
                    }
                    _ => value.clone(),
                };
                value.cast(&if keeps_null { ty.nullable() } else { ty })?
            }
            (_, [map, key])
                if !scope.groups_by_extra
                    && let Some(entry) = self.lookup_in_extra(name, map, key)? =>
            {
                entry
            }
            ("getSubcolumn", [owner, path]) => {
                let path =
                    path.as_str().ok_or_else(|| bad_arguments("A subcolumn's name must be a constant String"))?;
                member(owner.clone(), &Vec::from_iter(path.split('.').map(str::to_owned)))?
                    .ok_or_else(|| bad_arguments(format!("The type {} has no subcolumn `{path}`", owner.ty())))?
            }
            // In ClickHouse it only picks granules, so its answer depends on how the rows are stored.
            ("indexHint", _) => Expr::unsigned(1),
            (_, [_, ..]) if name.eq_ignore_ascii_case("grouping") => {
                let label = format!("grouping({})", comma_separated(&arguments));
                let Some(steps) = &mut scope.steps else { return Err(outside_select(&label)) };
                steps.groupings.add(arguments, label, ColumnType::UInt64)
            }
            ("plus" | "minus", [_, _]) if arguments.iter().all(|it| matches!(it.ty(), ColumnType::Array(_))) => {
                self.over_elements("arrayMap", arguments, |binder, pair| binder.scalar_call(name, pair, scope))?
            }
            ("hasTokenOrNull" | "hasTokenCaseInsensitiveOrNull", [_, needle]) => {
                let needle = needle.as_str().ok_or_else(|| bad_arguments("The token must be a constant String"))?;
                let is_token = grainlog_index::tokens(needle.as_bytes()).next() == Some(needle.as_bytes());
                let test = match is_token {
                    true => self.scalar_call(name.trim_end_matches("OrNull"), arguments, scope)?,
                    false => Expr::literal(&Literal::Null),
                };
                test.cast(&ColumnType::UInt8.nullable())?
            }
            ("in" | "notIn", _) => return Err(argument_count(name, "2", arguments.len())),
            ("arrayJoin", [array]) => return self.array_join(array, scope),
            ("search", [query, zone @ ..]) if zone.len() <= 1 => return self.search(query, zone.first(), scope),
            ("search", _) => return Err(argument_count(name, "1 or 2", arguments.len())),
            ("arrayJoin", _) => return Err(argument_count(name, "1", arguments.len())),
            _ if name.starts_with("toInterval") => {
                return Err(not_implemented(
                    "An INTERVAL that is not added to a time, subtracted from one, or given to toStartOfInterval",
                ));
            }
            _ if super::window::is_window_function(name) => {
                return Err(bad_arguments(format!("The window function {name} needs an OVER clause")));
            }
            _ if let Some(test) = self.token_test(name, &arguments)? => test,
            _ => match server_values::find(name) {
                Some(value) => self.server_value(name, value, &arguments)?,
                None => call_in(self.session_zone(), name, arguments)?,
            },
        };
        // A call such as `rand()` becomes a column, so that each use of it within a row sees the same value.
        match (scope.steps.as_mut().filter(|_| scope.parameters.is_empty()), expr.as_call()) {
            (Some(steps), Some(call)) if !call.function.is_deterministic() && !steps.are_read_by(&expr) => {
                let whole = expr.substitute(steps.volatile.source, &steps.volatile.items)?;
                Ok(steps.volatile.add_expr(whole))
            }
            _ => Ok(expr),
        }
    }

    /// Equal calls share their element, and different ones multiply.
    fn array_join(&mut self, array: &Expr, scope: &mut Scope<'a>) -> Result<Expr> {
        let label = format!("arrayJoin({array})");
        let Some(steps) = &mut scope.steps else { return Err(outside_select(&label)) };
        steps.refuse_windows(array, "arrayJoin")?;
        let array = as_array(array)?;
        let item = array.ty().physical().members()[0].clone();
        let source = match steps.unnests.iter().find(|known| known.array == array) {
            Some(known) => known.source,
            None => {
                self.count_join()?;
                let source = self.new_source();
                steps.unnests.push(Unnest { source, array });
                source
            }
        };
        Ok(Expr::column(source.slot(0), label, item))
    }

    /// Constants are folded as they are bound. A branch that fails to fold is left out, if it is never taken.
    fn conditional(&mut self, name: &str, arguments: &'a [Ast], scope: &mut Scope<'a>) -> Result<Expr> {
        let mut bound: Vec<Expr> = Vec::with_capacity(arguments.len());
        // The place of the first condition that is known to hold. Its value can stand for all that follows.
        let mut taken = None;
        for branch in arguments.chunks(2) {
            let start = bound.len();
            for argument in branch {
                match (self.expression(argument, scope), taken) {
                    (Err(error), Some(taken)) if is_about_a_value(&error) => {
                        bound.truncate(taken + 2);
                        bound.remove(taken);
                        return Expr::combine("multiIf", bound);
                    }
                    (Err(error), None)
                        if is_about_a_value(&error) && bound.get(start).and_then(Expr::as_truth) == Some(false) =>
                    {
                        bound.truncate(start);
                    }
                    (result, _) => bound.push(result?),
                }
            }
            taken = taken.or(Some(start).filter(|_| bound.get(start).and_then(Expr::as_truth) == Some(true)));
        }
        if bound.len() < arguments.len() { Expr::combine("multiIf", bound) } else { Expr::call(name, bound) }
    }

    /// The unit and the count of an INTERVAL, which may have been given an alias.
    pub(super) fn interval(&self, ast: &'a Ast, scope: &Scope<'a>) -> Option<(&'a str, &'a Ast)> {
        let ast = match ast {
            Ast::Alias(inner, _) => inner,
            Ast::Name(parts) if parts.len() == 1 => scope
                .aliases
                .get(parts[0].as_str())
                .map(|alias| alias.ast)
                .or_else(|| self.inherited_alias(&parts[0]))?,
            _ => ast,
        };
        let Ast::Call(call) = ast else { return None };
        let [count] = &call.arguments[..] else { return None };
        Some((call.name.strip_prefix("toInterval")?, count))
    }

    /// An interval has no type of its own, so the call that takes it gets its count and its unit.
    fn interval_call(&mut self, call: &'a Call, scope: &mut Scope<'a>) -> Result<Expr> {
        let mut unit = "";
        let mut arguments = Vec::with_capacity(call.arguments.len() + 1);
        let mut place = None;
        for argument in &call.arguments {
            let mut value = argument;
            if let Some(interval) = self.interval(argument, scope).filter(|_| place.is_none()) {
                ((unit, value), place) = (interval, Some(arguments.len()));
            }
            arguments.push(self.expression(value, scope)?);
        }
        match (call.name.as_str(), place) {
            ("toStartOfInterval", Some(1)) => {
                arguments.insert(2, Expr::string(unit.to_lowercase()));
                call_in(self.session_zone(), "toStartOfInterval", arguments)
            }
            ("plus", Some(place)) => {
                arguments.swap(place, call.arguments.len() - 1);
                call_in(self.session_zone(), &format!("add{unit}s"), arguments)
            }
            ("minus", Some(1)) => call_in(self.session_zone(), &format!("subtract{unit}s"), arguments),
            (name, _) => Err(bad_arguments(format!("The INTERVAL must be the second argument of {name}"))),
        }
    }
}

fn is_about_a_value(error: &Error) -> bool {
    use ErrorCode::*;
    matches!(error.code, IllegalDivision | CannotParseText | CannotParseDate | CannotParseDatetime | CannotConvertType)
}

/// Whether it is a literal, or an array of them.
fn is_literal(ast: &Ast) -> bool {
    match ast {
        Ast::Literal(_) => true,
        Ast::Call(call) => call.name == "array" && call.arguments.iter().all(is_literal),
        _ => false,
    }
}
