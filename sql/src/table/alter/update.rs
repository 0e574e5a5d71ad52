//! ALTER TABLE … UPDATE.

use grainlog_types::{Error, ErrorCode, Result};

use super::Draft;
use crate::bind::bind_table_expression;
use crate::expr::Projection;
use crate::syntax::{quote_name, quote_string};
use crate::table::about_column;

impl Draft {
    /// Each assignment is a column's name and the text of its new value.
    pub(super) fn update(&mut self, assignments: &[(String, String)], condition: &str) -> Result<()> {
        let (mut ids, mut values) = (Vec::new(), Vec::new());
        for (name, value) in assignments {
            let column = self.column(name)?;
            if !column.is_ordinary() || ids.contains(&column.id) {
                let message = format!("Cannot update `{name}`: it is computed, or is given twice");
                return Err(Error::new(ErrorCode::IllegalColumn, message));
            }
            let (own, ty) = (quote_name(name), quote_string(&column.ty.to_string()));
            let text = format!("if(ifNull(({condition}), 0), CAST(({value}), {ty}), {own})");
            let bound = bind_table_expression(&text, &self.schema).map_err(|error| about_column(name, error))?;
            values.push(bound.expr.cast(&column.ty)?);
            ids.push(column.id);
        }
        self.rewrite.update(ids.clone(), Projection::new(values));
        self.update_readers(ids)
    }
}
