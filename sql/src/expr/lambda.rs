//! Calls that take a lambda, such as `arrayMap(x -> x + n, numbers)`.
//!
//! The body reads nothing of the query around it. What it needs of the row, `n` here, becomes a further argument of
//! the call and a further parameter of the body. So whatever walks or rewrites an expression can pass over bodies.

use arrow::array::ArrayRef;
use grainlog_functions::higher_order::{self, Body};
use grainlog_types::{Block, ColumnType, Result};
use serde::{Deserialize, Serialize};

use super::{Call, Expr, Projection, SourceId};
use crate::block_size::{BLOCK_BYTES, BLOCK_ROWS, bytes_in};
use crate::columns::take;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Lambda {
    /// Its columns are those of the default [`SourceId`]: the parameters, and then the values of the row.
    pub body: Expr,
    /// Of the parameters, for messages.
    pub names: Vec<String>,
    /// How many of the call's arguments are the arrays or the map. The rest are the values of the row.
    pub lists: usize,
}

impl PartialEq for Lambda {
    fn eq(&self, other: &Self) -> bool {
        self.lists == other.lists && self.body == other.body
    }
}

impl Lambda {
    pub(super) fn into_call(self, name: &str, arguments: Vec<Expr>) -> Result<Call> {
        let lists: Vec<_> = arguments[..self.lists].iter().map(|list| list.ty().clone()).collect();
        let body = BoundBody { projection: Projection::new(vec![self.body.clone()]), expr: self.body.clone() };
        let (name, function) = higher_order::bind(name, &lists, body)?;
        Ok(Call { lambda: Some(self), ..Call::new(name, function, arguments) })
    }
}

impl Expr {
    /// `name(lambda, lists…)`. The lambda's parameters have these names, and are the columns of `parameters`.
    pub(crate) fn call_with_lambda(
        name: &str,
        (parameters, names, body): (SourceId, Vec<String>, &Self),
        mut arguments: Vec<Self>,
    ) -> Result<Self> {
        let lists = arguments.len();
        let body = body.rewrite(&mut |node| {
            let position = match node.as_slot() {
                Some(slot) if slot.source == parameters => slot.column as usize,
                // What can fail stays within the body, behind any condition that guards it.
                _ if node.is_uniform() || node.reads(parameters) || !node.is_movable() => return Ok(None),
                _ => {
                    let known = arguments[lists..].iter().position(|known| known == node);
                    arguments.extend(known.is_none().then(|| node.clone()));
                    names.len() + known.unwrap_or(arguments.len() - lists - 1)
                }
            };
            Ok(Some(Self::column(SourceId::default().slot(position), node.to_string(), node.ty().clone())))
        })?;
        Self::folded(Lambda { body, names, lists }.into_call(name, arguments)?)
    }
}

struct BoundBody {
    expr: Expr,
    projection: Projection,
}

impl Body for BoundBody {
    fn result_type(&self) -> &ColumnType {
        self.expr.ty()
    }

    fn can_fail(&self) -> bool {
        self.expr.can_fail()
    }

    fn is_deterministic(&self) -> bool {
        self.expr.is_deterministic()
    }

    fn evaluate_first(&self, elements: &[ArrayRef], of_rows: &[ArrayRef], owners: &[u32]) -> Result<ArrayRef> {
        // A row's values are repeated for each of its elements, which could make a small block huge.
        let mut bytes = 0;
        let fitting = owners.iter().take(BLOCK_ROWS).take_while(|&&row| {
            let had_room = bytes < BLOCK_BYTES;
            bytes += of_rows.iter().map(|column| bytes_in(column, row as usize..row as usize + 1)).sum::<usize>();
            had_room
        });
        let Block { columns: repeated, rows } = take(of_rows, fitting.copied().collect())?;
        let all: Vec<_> = elements.iter().map(|column| column.slice(0, rows)).chain(repeated).collect();
        let columns = self.projection.input_slots().map(|slot| all[slot.column as usize].clone()).collect();
        self.projection.apply_within_call(&Block { columns, rows })
    }
}
