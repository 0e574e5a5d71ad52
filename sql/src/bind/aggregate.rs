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
        let parameters = self.expressions(&call.parameters, scope)?;
        let inputs = self.expressions(&call.arguments, scope)?;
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
