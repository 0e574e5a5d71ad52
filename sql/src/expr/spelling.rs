//! The digits of a literal that a float cannot hold.
//!
//! `1772971200.123456789` is a Float64, which keeps about 16 of its digits. So the constant remembers how it was
//! written. Where it meets a time, an integer, a Decimal or a String, it is read again from those digits.

use std::sync::Arc;

use arrow::array::Int64Array;
use grainlog_types::decimal::{self, MAX_PRECISION};
use grainlog_types::text::scale_decimal;
use grainlog_types::{ColumnType, Result};

use super::{Call, Expr, ExprKind, Node};
use crate::syntax::ast::Literal;

const COMPARISONS: [&str; 8] = [
    "equals",
    "notEquals",
    "less",
    "lessOrEquals",
    "greater",
    "greaterOrEquals",
    "isDistinctFrom",
    "isNotDistinctFrom",
];
const CONVERSIONS: [&str; 7] =
    ["toDateTime", "toDateTime64", "toInt64", "toUInt64", "toDecimal32", "toDecimal64", "toDecimal128"];

pub(super) enum Spelling {
    Digits(String),
    /// The arguments of `array`, `map` or `tuple`, of which some have a spelling.
    Parts(&'static str, Vec<Expr>),
}

impl Spelling {
    pub(super) fn of_call(name: &'static str, arguments: &[Expr]) -> Option<Self> {
        matches!(name, "array" | "map" | "tuple").then(|| Self::Parts(name, arguments.to_vec()))
    }
}

impl Call {
    /// The arguments, with each literal read as the type that the function compares it with or converts it to.
    pub(super) fn arguments_as_written(&self) -> Result<Vec<Expr>> {
        match &self.arguments[..] {
            [left, right] if COMPARISONS.contains(&self.name) => {
                Ok(vec![left.as_written_beside(right.ty())?, right.as_written_beside(left.ty())?])
            }
            [value, rest @ ..] if CONVERSIONS.contains(&self.name) => {
                Ok([&[value.as_written_for(self.function.result_type())?], rest].concat())
            }
            arguments => Ok(arguments.to_vec()),
        }
    }
}

impl Expr {
    /// Changes nothing unless this is a constant.
    pub(super) fn spelled(self, spelling: Spelling) -> Self {
        let Some(value) = self.as_constant().cloned() else { return self };
        let spelling = Some(Box::new(spelling));
        Self(Arc::new(Node { spelling, ..Node::leaf(ExprKind::Constant(value), self.ty().clone()) }))
    }

    /// The same value, in a form that loses no digit when it is converted to `ty`.
    pub(crate) fn as_written_for(&self, ty: &ColumnType) -> Result<Self> {
        match self.0.spelling.as_deref() {
            Some(Spelling::Digits(digits)) if *ty.base() == ColumnType::String => Ok(Self::string(digits)),
            _ => self.read_again(ty, Self::as_written_for),
        }
    }

    /// The same value, in a form that loses no digit when it is compared with values of `ty`.
    pub(crate) fn as_written_beside(&self, ty: &ColumnType) -> Result<Self> {
        self.read_again(ty, Self::as_written_beside)
    }

    /// A literal, in the form to cast to `ty`. As in ClickHouse, that is text for a Decimal: the float 0.29 gives 0.28.
    pub(crate) fn literal_for(&self, ty: &ColumnType) -> Result<Self> {
        fn innermost(ty: &ColumnType) -> &ColumnType {
            if let ColumnType::Array(item) = ty { innermost(item) } else { ty }
        }
        if innermost(self.ty()).is_float() && innermost(ty).is_decimal() {
            return Ok(Self::string(self.as_written_for(ty)?.to_string()));
        }
        Ok(self.clone())
    }

    fn read_again(&self, ty: &ColumnType, read_part: fn(&Self, &ColumnType) -> Result<Self>) -> Result<Self> {
        let (name, parts) = match self.0.spelling.as_deref() {
            None => return Ok(self.clone()),
            Some(Spelling::Digits(digits)) => return Ok(read_digits(digits, ty).unwrap_or_else(|| self.clone())),
            Some(Spelling::Parts(name, parts)) => (*name, parts),
        };
        let types = match (name, ty) {
            ("array", ColumnType::Array(item)) => vec![&**item],
            ("map", ColumnType::Map(key, value)) => vec![&**key, &**value],
            ("tuple", ColumnType::Tuple(members)) if members.len() == parts.len() => members.iter().collect(),
            _ => return Ok(self.clone()),
        };
        let parts = parts.iter().zip(types.iter().cycle()).map(|(part, ty)| match part.digits() {
            // The items of an array need one type, so its short numbers are read in the same way.
            Some(digits) if name != "tuple" => read_part(&part.clone().spelled(Spelling::Digits(digits)), ty),
            _ => read_part(part, ty),
        });
        // If some item cannot be read so, the others have no type in common with it, and the floats must do.
        Ok(Self::call(name, parts.collect::<Result<_>>()?).unwrap_or_else(|_| self.clone()))
    }

    /// Those of a constant number.
    fn digits(&self) -> Option<String> {
        match self.0.spelling.as_deref() {
            Some(Spelling::Digits(digits)) => Some(digits.clone()),
            _ => self.as_f64().map(|_| self.to_string()),
        }
    }
}

/// `None` where the float does as well.
fn read_digits(digits: &str, ty: &ColumnType) -> Option<Expr> {
    if ty.is_integer() {
        let whole = scale_decimal(digits, 0).filter(|scaled| scaled.is_exact)?.whole;
        let integer = whole.try_into().map(Literal::Unsigned).or_else(|_| whole.try_into().map(Literal::Negative));
        // Only text reaches beyond 64 bits. As a float, a number just below the least Int64 would round up to it.
        return Some(integer.map_or_else(|_| Expr::string(whole.to_string()), |integer| Expr::literal(&integer)));
    }
    if ty.is_decimal() {
        // The fewest places that lose nothing, or else the most that fit.
        let mut readings = (0..=MAX_PRECISION).map_while(|places| Some((scale_decimal(digits, places)?, places)));
        let (scaled, places) =
            readings.clone().find(|(scaled, _)| scaled.is_exact).or_else(|| readings.by_ref().last())?;
        let ty = ColumnType::Decimal(MAX_PRECISION, places);
        return Some(Expr::constant(decimal::column(vec![scaled.whole], None, &ty), ty));
    }
    let (ColumnType::DateTime(zone) | ColumnType::DateTime64(_, zone)) = *ty.base() else { return None };
    // Nine places reach only to the year 2262.
    let (ticks, places) =
        (0..=9).rev().find_map(|places| Some((i64::try_from(scale_decimal(digits, places)?.whole).ok()?, places)))?;
    let is_time = match ty.base() {
        ColumnType::DateTime(_) => u32::try_from(scale_decimal(digits, 0)?.whole).is_ok() && ticks >= 0,
        _ => places >= 7,
    };
    is_time.then(|| Expr::constant(Arc::new(Int64Array::from_value(ticks, 1)), ColumnType::DateTime64(places, zone)))
}
