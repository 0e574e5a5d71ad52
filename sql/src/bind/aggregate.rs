//! Calls of aggregate functions.

use grainlog_types::Result;

use super::Binder;
use super::refusals::outside_select;
use super::scope::Scope;
use crate::aggregate::{self, AggregateName};
use crate::expr::Expr;
use crate::syntax::ast::Call;

impl<'a> Binder<'a> {
    pub(super) fn aggregate_call(
        &mut self,
        call: &'a Call,
        name: AggregateName,
        scope: &mut Scope<'a>,
    ) -> Result<Expr> {
        let inputs = self.expressions(&call.arguments, scope)?;
        self.aggregate_of(call, name, inputs, scope)
    }

    /// The suffix ForEach. `by_key` is the same function with the suffix Map, and is given the positions as keys.
    pub(super) fn aggregate_by_position(
        &mut self,
        call: &'a Call,
        by_key: AggregateName,
        scope: &mut Scope<'a>,
    ) -> Result<Expr> {
        let by_position =
            |array: Expr| Expr::call("mapFromArrays", vec![Expr::call("arrayEnumerate", vec![array.clone()])?, array]);
        let maps = self.expressions(&call.arguments, scope)?.into_iter().map(by_position).collect::<Result<_>>()?;
        Expr::call("mapValues", vec![self.aggregate_of(call, by_key, maps, scope)?])
    }

    fn aggregate_of(
        &mut self,
        call: &'a Call,
        name: AggregateName,
        inputs: Vec<Expr>,
        scope: &mut Scope<'a>,
    ) -> Result<Expr> {
        let parameters = self.expressions(&call.parameters, scope)?;
        let label = super::column_name::call_label(call, scope);
        aggregate::bind(&call.name, name, &parameters, inputs, &mut |aggregate| {
            let Some(steps) = &mut scope.steps else { return Err(outside_select(&label)) };
            for input in &aggregate.inputs {
                steps.refuse_aggregates(input, "another aggregate function")?;
            }
            let ty = aggregate.ty.clone();
            Ok(steps.aggregates.add(aggregate, label.clone(), ty))
        })
    }
}
