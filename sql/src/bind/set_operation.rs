//! UNION, INTERSECT and EXCEPT.

use grainlog_types::{Error, ErrorCode, Field, Result};

use super::{Binder, Output, Relation};
use crate::aggregate::{Aggregate, AggregateName};
use crate::error::not_implemented;
use crate::expr::Expr;
use crate::plan::{Aggregation, Columns, Plan, Unnest};
use crate::syntax::ast::{Query, SetOperation, SetOperator};

impl<'a> Binder<'a> {
    pub(super) fn combined(&mut self, branches: &'a [Query], operators: &[SetOperator]) -> Result<Relation> {
        // A run of unions is one step, and its last DISTINCT covers the earlier ones.
        let mut united = vec![self.query(&branches[0])?];
        self.with.extend(branches[0].leading_with());
        for (position, (branch, operator)) in branches[1..].iter().zip(operators).enumerate() {
            let right = self.query(branch)?;
            let mut unions_to_come =
                operators[position + 1..].iter().take_while(|it| it.operation == SetOperation::Union);
            if operator.operation != SetOperation::Union {
                self.count_join()?;
                let left = self.union_all(united)?;
                united = vec![self.compared([left, right], *operator)?];
                continue;
            }
            united.push(right);
            if operator.is_distinct && !unions_to_come.any(|later| later.is_distinct) {
                let all = self.union_all(united)?;
                let plan = Plan::Distinct { keys: all.expressions(), input: Box::new(all.plan), of_each: None };
                united = vec![Relation { plan, outputs: all.outputs }];
            }
        }
        self.union_all(united)
    }

    pub(super) fn union_all(&mut self, mut relations: Vec<Relation>) -> Result<Relation> {
        if relations.len() == 1 {
            return Ok(relations.remove(0));
        }
        let mut fields = relations[0].fields();
        check_widths(&relations)?;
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

    /// Counts how often each side has a row, by a grouping that can spill, and repeats the row as the operator asks.
    fn compared(&mut self, mut sides: [Relation; 2], operator: SetOperator) -> Result<Relation> {
        check_widths(&sides)?;
        for (side, is_right) in sides.iter_mut().zip(0..) {
            side.outputs.push(Output { name: "side".to_owned(), expr: Expr::unsigned(is_right) });
        }
        let Relation { plan: input, mut outputs } = self.union_all(sides.into())?;
        let is_right = outputs.remove(outputs.len() - 1).expr;
        let (mut keys, mut aggregates) = (Columns::new(self.new_source()), Columns::new(self.new_source()));
        outputs.iter_mut().for_each(|output| output.expr = keys.add_expr(output.expr.clone()));
        let mut rows_where = |condition: Expr| -> Result<Expr> {
            let name = AggregateName::parse("countIf").ok_or_else(|| not_implemented("countIf"))?;
            let (label, count) =
                (format!("countIf({condition})"), Aggregate::bind("countIf", name, &[], vec![condition])?);
            let ty = count.ty.clone();
            let rows = aggregates.add(count, label, ty);
            if operator.is_distinct { Expr::call("least", vec![rows, Expr::unsigned(1)]) } else { Ok(rows) }
        };
        let counts = vec![rows_where(Expr::call("not", vec![is_right.clone()])?)?, rows_where(is_right)?];
        let times = Expr::call(if operator.operation == SetOperation::Except { "minus" } else { "least" }, counts)?;
        let plan = Plan::Aggregate(Box::new(Aggregation { input, keys, aggregates }));
        let plan = plan.filter(&Expr::call("greater", vec![times.clone(), Expr::zero()])?)?;
        Ok(Relation {
            plan: plan.unnest(Unnest { source: self.new_source(), array: Expr::call("range", vec![times])? }),
            outputs,
        })
    }
}

fn check_widths(relations: &[Relation]) -> Result<()> {
    let width = relations[0].outputs.len();
    relations.iter().find(|relation| relation.outputs.len() != width).map_or(Ok(()), |other| {
        let message = format!("One of the queries to combine has {width} columns, and another {}", other.outputs.len());
        Err(Error::new(ErrorCode::UnionAllResultStructuresMismatch, message))
    })
}
