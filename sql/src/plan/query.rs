//! A whole query as data: its steps, its result's columns, and the values that it needs first.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::{ArrayRef, Int64Array, UInt16Array, UInt32Array};
use grainlog_types::Field;
use grainlog_types::calendar::SECONDS_PER_DAY;
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::expr::{Expr, Projection, Slot};

/// What a query does, with no part of it done yet. It holds no table open, and can be serialised, kept and run again.
///
/// The serialised form is for this version of Grainlog alone.
#[derive(Clone, Serialize, Deserialize)]
pub struct QueryPlan {
    /// Each may use those before it.
    pub(crate) deferred: Vec<Deferred>,
    pub(crate) plan: Plan,
    pub(crate) outputs: Vec<Expr>,
    pub(crate) names: Vec<String>,
}

impl QueryPlan {
    /// The columns of its result.
    pub fn fields(&self) -> Vec<Field> {
        self.names.iter().zip(&self.outputs).map(|(name, expr)| Field::new(name, expr.ty().clone())).collect()
    }

    /// For a plan that is kept. It is then small however many keys its tables have, and outlives changes to the others.
    pub(crate) fn without_unused_keys(mut self) -> Self {
        forget_unused_keys(&mut self.plan, &self.outputs, Vec::new());
        for value in &mut self.deferred {
            if let Deferred::Scalar(plan, output) | Deferred::Set(plan, output) = value {
                forget_unused_keys(plan, std::slice::from_ref(output), Vec::new());
            }
        }
        self
    }
}

/// `used` has the columns that the steps above read, beside those of `outputs`.
fn forget_unused_keys(plan: &mut Plan, outputs: &[Expr], mut used: Vec<Slot>) {
    let own: Vec<_> = plan.expressions_mut().into_iter().map(|expr| expr.clone()).collect();
    used.extend(Projection::new([outputs, &own].concat()).input_slots());
    if let Plan::Scan(scan) = plan {
        scan.forget_other_keys(&used);
    }
    plan.inputs_mut().into_iter().for_each(|input| forget_unused_keys(input, &[], used.clone()));
}

/// A value that is found anew each time that the plan runs.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Deferred {
    Clock(ClockValue),
    /// The value in a subquery's only row. It is NULL if there is no row.
    Scalar(Box<Plan>, Expr),
    /// The values in all of a subquery's rows, for IN.
    Set(Box<Plan>, Expr),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ClockValue {
    /// A DateTime.
    Seconds,
    /// A DateTime64 with so many digits.
    Ticks(u8),
    /// A Date.
    DaysAgo(u16),
}

impl ClockValue {
    /// One row.
    pub(crate) fn at(self, now: SystemTime) -> ArrayRef {
        let now = now.duration_since(UNIX_EPOCH).unwrap_or_default();
        match self {
            Self::Seconds => Arc::new(UInt32Array::from_value(now.as_secs() as u32, 1)),
            Self::Ticks(digits) => {
                let tick = 10u128.pow(9u32.saturating_sub(digits.into()));
                Arc::new(Int64Array::from_value((now.as_nanos() / tick) as i64, 1))
            }
            Self::DaysAgo(days) => {
                let today = (now.as_secs() as i64 / SECONDS_PER_DAY) as u16;
                Arc::new(UInt16Array::from_value(today.saturating_sub(days), 1))
            }
        }
    }
}
