//! Constants that are known only when a plan runs: the time, and the results of subqueries.
//!
//! What a function gives may depend on its constant arguments, so a call is first bound with a placeholder for each.
//! Once the values are known it is bound again, and then folded and given to the indexes as any constant is.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use super::{Call, Expr, ExprKind, Members, Node};

/// A position in a plan's list of deferred values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DeferredId(pub usize);

impl fmt::Display for DeferredId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "subquery {}", self.0 + 1)
    }
}

/// The columns that were found for a deferred value: any number for the right side of IN, and otherwise one of one row.
pub(crate) type DeferredValue = Vec<ArrayRef>;

impl Expr {
    /// `placeholder` is one row of the type, and `label` is for messages.
    pub(crate) fn deferred(id: DeferredId, label: String, placeholder: ArrayRef, ty: ColumnType) -> Self {
        let node = Node::leaf(ExprKind::Deferred(id, label), ty);
        Self(Arc::new(Node { awaits_values: true, placeholder: Some(placeholder), ..node }))
    }

    /// Whether it is a constant, or will be one when the plan runs.
    pub(crate) fn is_uniform(&self) -> bool {
        self.constant_or_placeholder().is_some()
    }

    pub(super) fn constant_or_placeholder(&self) -> Option<&ArrayRef> {
        self.as_constant().or(self.0.placeholder.as_ref())
    }

    /// Puts the values in their places. It fails if they make a call invalid, or change its type.
    pub(crate) fn with_values(&self, values: &[DeferredValue]) -> Result<Self> {
        let call = match self.kind() {
            ExprKind::Call(call) if self.0.awaits_values => call,
            ExprKind::Deferred(id, _) => match values.get(id.0).and_then(|value| value.first()) {
                Some(value) => return Ok(Self::constant(value.clone(), self.ty().clone())),
                None => return Err(not_known(self)),
            },
            _ => return Ok(self.clone()),
        };
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for argument in &call.arguments {
            arguments.push(argument.with_values(values)?);
        }
        if let Some(mut lambda) = call.lambda.clone() {
            lambda.body = lambda.body.with_values(values)?;
            return Self::folded(lambda.into_call(call.name, arguments)?);
        }
        let members = match call.members.as_ref().and_then(|members| Some((members, members.subquery?))) {
            None => call.members.clone(),
            Some((members, id)) => {
                let Some(blocks) = values.get(id.0) else { return Err(not_known(self)) };
                let typed = members.columns.iter().flat_map(|(ty, _)| blocks.iter().map(|it| (ty.clone(), it.clone())));
                Some(Arc::new(Members { columns: typed.collect(), may_prune: members.may_prune, subquery: None }))
            }
        };
        let had_placeholder = |argument: &Expr| argument.0.placeholder.is_some();
        if call.arguments.iter().any(had_placeholder) || call.members.as_ref().is_some_and(|it| it.subquery.is_some()) {
            return Self::rebound(call.name, arguments, members, call.substituted.clone(), self.ty());
        }
        Self::unfolded(Call { arguments, ..call.clone() })
    }
}

pub(super) fn not_known(expr: &Expr) -> Error {
    Error::new(ErrorCode::LogicalError, format!("The value of {expr} was needed before it was known"))
}
