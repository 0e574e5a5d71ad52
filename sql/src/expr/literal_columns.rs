//! Long lists of constants, gathered into one column for each type with no allocation for each literal.

use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, BooleanBuilder, Float64Builder, Int64Builder, NullBuilder, UInt64Builder};
use grainlog_types::{ColumnType, Result, StringColumnBuilder};

use crate::columns;
use crate::syntax::ast::Literal;

#[derive(Default)]
pub(crate) struct LiteralColumns {
    groups: Vec<Group>,
    /// Each value's group, and its position there, in the order given.
    places: Vec<(usize, usize)>,
}

enum Group {
    Literals(ColumnType, Box<dyn ArrayBuilder>),
    Computed(ColumnType, Vec<ArrayRef>),
}

impl LiteralColumns {
    pub(crate) fn push_literal(&mut self, literal: &Literal) {
        match *literal {
            Literal::Null => self.append(ColumnType::Nothing, NullBuilder::new, NullBuilder::append_null),
            Literal::Bool(value) => self.append(ColumnType::Bool, BooleanBuilder::new, |to| to.append_value(value)),
            Literal::Unsigned(value) => {
                self.append(ColumnType::UInt64, UInt64Builder::new, |to| to.append_value(value))
            }
            Literal::Negative(value) => self.append(ColumnType::Int64, Int64Builder::new, |to| to.append_value(value)),
            Literal::Float(value) | Literal::LongFloat(value, _) => {
                self.append(ColumnType::Float64, Float64Builder::new, |to| to.append_value(value))
            }
            Literal::String(ref text) => {
                self.append(ColumnType::String, StringColumnBuilder::new, |to| to.append_value(text));
            }
        }
    }

    fn append<B: ArrayBuilder>(&mut self, ty: ColumnType, new: fn() -> B, append: impl FnOnce(&mut B)) {
        for (position, group) in self.groups.iter_mut().enumerate() {
            if let Group::Literals(_, builder) = group
                && let Some(builder) = builder.as_any_mut().downcast_mut::<B>()
            {
                self.places.push((position, builder.len()));
                return append(builder);
            }
        }
        let mut builder = new();
        append(&mut builder);
        self.places.push((self.groups.len(), 0));
        let ty = if ty == ColumnType::Nothing { ty.nullable() } else { ty };
        self.groups.push(Group::Literals(ty, Box::new(builder)));
    }

    /// `value` has one row.
    pub(crate) fn push_value(&mut self, value: ArrayRef, ty: &ColumnType) {
        for (position, group) in self.groups.iter_mut().enumerate() {
            if let Group::Computed(group_ty, values) = group
                && group_ty == ty
            {
                self.places.push((position, values.len()));
                return values.push(value);
            }
        }
        self.places.push((self.groups.len(), 0));
        self.groups.push(Group::Computed(ty.clone(), vec![value]));
    }

    /// The values by type, in no order.
    pub(crate) fn into_groups(self) -> Result<Vec<(ColumnType, ArrayRef)>> {
        let groups = self.groups.into_iter().map(|group| match group {
            Group::Literals(ty, mut builder) => Ok((ty, builder.finish())),
            Group::Computed(ty, values) => Ok((ty, columns::concat(&values)?)),
        });
        groups.collect()
    }

    /// The values in order, each converted as an INSERT converts it.
    pub(crate) fn into_column(mut self, to: &ColumnType) -> Result<ArrayRef> {
        let places = std::mem::take(&mut self.places);
        let groups = self.into_groups()?;
        let converted = groups.iter().map(|(ty, values)| grainlog_functions::convert_for_insert(values, ty, to));
        Ok(match &converted.collect::<Result<Vec<_>>>()?[..] {
            [] => to.defaults(0),
            [only] => Arc::clone(only),
            several => arrow::compute::interleave(&several.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &places)?,
        })
    }
}
