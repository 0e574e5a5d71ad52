//! Constants: from literals, and back to plain values.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Float64Array, Int8Array, Int16Array, Int32Array, Int64Array, ListArray, NullArray,
    UInt8Array, UInt16Array, UInt32Array, UInt64Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{ArrowPrimitiveType, Float64Type, UInt64Type};
use grainlog_types::text::{Style, ValueWriter, escape_invalid};
use grainlog_types::{ColumnType, Result, StringColumn};

use super::{Expr, ExprKind, Spelling};
use crate::syntax::ast::Literal;

impl Expr {
    /// An integer takes the narrowest type that holds it.
    pub(crate) fn literal(literal: &Literal) -> Self {
        macro_rules! narrowest {
            ($value:expr, $($array:ident $ty:ident),*; $widest_array:ident $widest:ident) => {{
                $(if let Ok(narrow) = $value.try_into() {
                    return Self::constant(Arc::new($array::from_value(narrow, 1)), ColumnType::$ty);
                })*
                Self::constant(Arc::new($widest_array::from_value($value, 1)), ColumnType::$widest)
            }};
        }
        match *literal {
            Literal::Null => Self::constant(Arc::new(NullArray::new(1)), ColumnType::Nothing.nullable()),
            Literal::Bool(value) => Self::constant(Arc::new(BooleanArray::from(vec![value])), ColumnType::Bool),
            Literal::Unsigned(value) => {
                narrowest!(value, UInt8Array UInt8, UInt16Array UInt16, UInt32Array UInt32; UInt64Array UInt64)
            }
            Literal::Negative(value) => {
                narrowest!(value, Int8Array Int8, Int16Array Int16, Int32Array Int32; Int64Array Int64)
            }
            Literal::Float(value) => Self::constant(Arc::new(Float64Array::from_value(value, 1)), ColumnType::Float64),
            Literal::LongFloat(value, ref digits) => {
                Self::literal(&Literal::Float(value)).spelled(Spelling::Digits(digits.clone()))
            }
            Literal::String(ref text) => Self::string(text),
        }
    }

    pub(crate) fn string(text: impl AsRef<[u8]>) -> Self {
        Self::constant(Arc::new(StringColumn::from_iter_values([text])), ColumnType::String)
    }

    /// One array, of these items.
    pub(crate) fn array_of(items: ArrayRef, item: ColumnType) -> Result<Self> {
        let list =
            ListArray::try_new(ColumnType::arrow_item(&item), OffsetBuffer::from_lengths([items.len()]), items, None)?;
        Ok(Self::constant(Arc::new(list), ColumnType::Array(Box::new(item))))
    }

    pub(crate) fn unsigned(value: u64) -> Self {
        Self::literal(&Literal::Unsigned(value))
    }

    pub(crate) fn zero() -> Self {
        Self::unsigned(0)
    }

    pub(crate) fn as_constant(&self) -> Option<&ArrayRef> {
        if let ExprKind::Constant(value) = self.kind() { Some(value) } else { None }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    pub(crate) fn as_bytes(&self) -> Option<&[u8]> {
        self.as_constant()?.as_binary_opt::<i64>()?.iter().next()?
    }

    /// The elements of a constant array of text, without its NULLs.
    pub(crate) fn as_strings(&self) -> Option<Vec<String>> {
        let items = self.as_constant()?.as_list_opt::<i32>()?.value(0);
        let texts = items
            .as_binary_opt::<i64>()
            .map(|texts| texts.iter().flatten().map(|it| String::from_utf8(it.into()).ok()));
        texts.map_or_else(|| items.is_empty().then(Vec::new), Iterator::collect)
    }

    pub(crate) fn as_f64(&self) -> Option<f64> {
        self.as_number::<Float64Type>()
    }

    /// The value of a constant whole number that is not negative.
    pub(crate) fn as_u64(&self) -> Option<u64> {
        let is_whole = self.ty().is_integer() || self.as_f64()?.fract() == 0.0;
        self.as_number::<UInt64Type>().filter(|_| is_whole)
    }

    fn as_number<T: ArrowPrimitiveType>(&self) -> Option<T::Native> {
        let number = self.as_constant().filter(|_| self.ty().is_integer() || self.ty().is_float())?;
        arrow::compute::cast(number, &T::DATA_TYPE).ok()?.as_primitive::<T>().iter().next()?
    }

    /// Whether a constant condition holds. `None` if it is not one.
    pub(crate) fn as_truth(&self) -> Option<bool> {
        Some(grainlog_functions::truth(self.as_constant()?, self.ty()).ok()?.true_count() == 1)
    }
}

/// The first value of a column as SQL.
pub(super) fn quoted(column: &ArrayRef, ty: &ColumnType) -> String {
    let mut text = Vec::new();
    if let Ok(writer) = ValueWriter::new(column.as_ref(), ty, Style::Quoted) {
        writer.write(0, &mut text);
    }
    escape_invalid(&text)
}
