//! ORDER BY … WITH FILL.

use grainlog_types::{Error, ErrorCode, Result};

use super::assemble::Clauses;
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
    /// Adds the missing rows to sorted ones: those of the first key WITH FILL, and then of the next within each of those.
    pub(super) fn filled(
        &mut self,
        mut relation: Relation,
        select: &'a Select,
        clauses: &mut Clauses,
        scope: &mut Scope<'a>,
    ) -> Result<Relation> {
        let fills = select.order_by.iter().filter_map(|order| order.fill.as_deref());
        let fills: Vec<_> = clauses.filled_keys.iter().copied().zip(fills).collect();
        if fills.iter().skip(1).any(|(_, fill)| fill.from.is_none() && fill.to.is_some()) {
            return Err(not_implemented("WITH FILL with TO and no FROM, on any key but the first to be filled,"));
        }
        for first in 0..fills.len() {
            relation = self.filled_once(relation, (select, &fills[first..]), clauses, scope)?;
        }
        Ok(relation)
    }

    /// Fills the first of `fills`, each of which has its key's position in the order.
    fn filled_once(
        &mut self,
        Relation { plan: input, mut outputs }: Relation,
        (select, fills): (&'a Select, &[(usize, &'a Fill)]),
        clauses: &mut Clauses,
        scope: &mut Scope<'a>,
    ) -> Result<Relation> {
        let (position, Fill { from, to, step }) = fills[0];
        let SortKey { expr: key, direction } = &clauses.order_by[position].clone();
        let ty = key.ty();
        if !ty.is_number() && !ty.is_temporal() {
            return Err(invalid(format!("WITH FILL needs a number, a date or a time, and {key} is a {ty}")));
        }
        let mut columns = Columns::new(self.new_source());
        let value = columns.add_expr(key.clone());
        clauses.order_by[..position].iter().for_each(|group| _ = columns.add_expr(group.expr.clone()));
        let kept = columns.items.len();
        let keys = clauses.order_by[..=fills[fills.len() - 1].0].iter_mut().map(|key| &mut key.expr);
        for expr in outputs.iter_mut().map(|output| &mut output.expr).chain(keys).chain(&mut clauses.limit_by) {
            *expr = columns.add_expr(expr.clone());
        }
        let mut interpolated = self.interpolated(select, &outputs, &clauses.order_by)?;
        for (later, Fill { from, .. }) in &fills[1..] {
            let key = &clauses.order_by[*later].expr;
            if let Some((from, slot)) = from.as_ref().zip(key.as_slot()) {
                interpolated.push((slot.column as usize, self.fill_bound(from, scope)?.cast(key.ty())?));
            }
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
            interpolated,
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
    fn interpolated(&mut self, select: &'a Select, outputs: &[Output], keys: &[SortKey]) -> Result<Vec<(usize, Expr)>> {
        let is_key = |output: &Output| keys.iter().any(|key| key.expr == output.expr);
        let position = |output: &Output| Some(output.expr.as_slot()?.column as usize).filter(|_| !is_key(output));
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
