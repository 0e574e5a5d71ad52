//! ORDER BY … WITH FILL.

use grainlog_types::{Error, ErrorCode, Result};

use super::scope::Scope;
use super::source::Source;
use super::{Binder, Output, Relation};
use crate::error::{bad_arguments, not_implemented};
use crate::expr::Expr;
use crate::plan::{Columns, Filling, Plan, SortKey};
use crate::syntax::ast::{Ast, Fill, Literal, Select};

const UP: Ast = Ast::Literal(Literal::Unsigned(1));
const DOWN: Ast = Ast::Literal(Literal::Negative(-1));

fn invalid(message: String) -> Error {
    Error::new(ErrorCode::InvalidWithFillExpression, message)
}

impl<'a> Binder<'a> {
    /// Adds the missing rows to sorted ones. `keys` has the SELECT's sort keys as far as the one to fill, and `later`
    /// what else will be read of the result.
    pub(super) fn filled(
        &mut self,
        Relation { plan: input, mut outputs }: Relation,
        (select, keys): (&'a Select, &[SortKey]),
        later: &mut [Expr],
        scope: &mut Scope<'a>,
    ) -> Result<Relation> {
        let fills: Vec<_> = select.order_by.iter().filter_map(|order| order.fill.as_deref()).collect();
        let ([Fill { from, to, step }], [groups @ .., SortKey { expr: key, direction }]) = (&fills[..], keys) else {
            return Err(not_implemented("WITH FILL on more than one key"));
        };
        let ty = key.ty();
        if !ty.is_number() && !ty.is_temporal() {
            return Err(invalid(format!("WITH FILL needs a number, a date or a time, and {key} is a {ty}")));
        }
        let mut columns = Columns::new(self.new_source());
        let value = columns.add_expr(key.clone());
        groups.iter().for_each(|group| _ = columns.add_expr(group.expr.clone()));
        let kept = columns.items.len();
        for expr in outputs.iter_mut().map(|output| &mut output.expr).chain(later) {
            *expr = columns.add_expr(expr.clone());
        }
        let before = if direction.descending { "greater" } else { "less" };
        let [from, to] = [from, to].map(|bound| bound.as_ref().map(|bound| self.fill_bound(bound, scope)).transpose());
        let (from, to) = (from?, to?);
        let start = from.clone().map(|from| from.cast(ty)).transpose()?;
        if let Some((from, start)) = from.zip(start.clone()).filter(|_| ty.is_integer())
            && Expr::call("equals", vec![from.clone(), start])?.as_truth() == Some(false)
        {
            return Err(invalid(format!("WITH FILL cannot start from {from}, as {key} is a {ty}")));
        }
        let step = step.as_ref().unwrap_or(if direction.descending { &DOWN } else { &UP });
        let (unit, count) = self.interval(step, scope).map_or((None, step), |(unit, count)| (Some(unit), count));
        let count = self.fill_bound(count, scope)?;
        if Expr::call(before, vec![Expr::zero(), count.clone()])?.as_truth() == Some(false) {
            return Err(invalid(format!("The STEP of WITH FILL must go the way of the order, and {count} does not")));
        }
        let add = unit.map_or("plus".to_owned(), |unit| format!("add{unit}s"));
        let filling = Filling {
            next: Expr::call(&add, vec![value.clone(), count])?.cast(ty)?,
            is_before_end: to.map(|to| Expr::call(before, vec![value, to])).transpose()?,
            interpolated: self.interpolated(select, &outputs, kept)?,
            start,
            direction: *direction,
            kept,
            columns,
            input,
        };
        Ok(Relation { plan: Plan::Fill(Box::new(filling)), outputs })
    }

    fn fill_bound(&mut self, ast: &'a Ast, scope: &mut Scope<'a>) -> Result<Expr> {
        let bound = self.expression(ast, scope)?;
        if bound.is_uniform() { Ok(bound) } else { Err(invalid(format!("WITH FILL needs a constant, not {bound}"))) }
    }

    /// The positions of the columns that INTERPOLATE names, each with its value over the row before.
    fn interpolated(&mut self, select: &'a Select, outputs: &[Output], kept: usize) -> Result<Vec<(usize, Expr)>> {
        let position = |output: &Output| Some(output.expr.as_slot()?.column as usize).filter(|at| *at >= kept);
        let Some(listed) = &select.interpolate else { return Ok(Vec::new()) };
        if listed.is_empty() {
            return Ok(outputs.iter().filter_map(|output| Some((position(output)?, output.expr.clone()))).collect());
        }
        let mut scope = Scope::new(vec![Source::outputs(outputs.to_vec())]);
        let columns = listed.iter().map(|(name, value)| {
            let found = outputs.iter().find(|output| output.name == *name).and_then(|it| Some((position(it)?, it)));
            let (position, Output { expr, .. }) = found.ok_or_else(|| {
                bad_arguments(format!("INTERPOLATE takes columns of the result that are no keys, and not `{name}`"))
            })?;
            let value = value.as_ref().map_or_else(|| Ok(expr.clone()), |value| self.expression(value, &mut scope))?;
            Ok((position, value.cast(expr.ty())?))
        });
        columns.collect()
    }
}
