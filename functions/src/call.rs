//! A call as it is bound: a name and its arguments' types, with the checks that most functions share.

use std::fmt::Display;
use std::ops::RangeInclusive;

use arrow::array::ArrayRef;
use grainlog_types::{ColumnType, Error, ErrorCode, Result, Zone};

use crate::column::{Integers, strings};

/// What is known of an argument before any row is read.
#[derive(Clone, Debug)]
pub struct Argument {
    /// Its type, with any Nullable and LowCardinality.
    pub ty: ColumnType,
    /// One row, if every row has this value.
    pub constant: Option<ArrayRef>,
}

/// A family of types that a function takes in one position.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ArgumentKind {
    Any,
    /// A Bool too, as it is a UInt8 to ClickHouse.
    Integer,
    /// An integer or a float.
    Number,
    NumberOrDecimal,
    String,
    Array,
}

impl ArgumentKind {
    pub(crate) fn includes(self, ty: &ColumnType) -> bool {
        match self {
            Self::Any => true,
            Self::Integer => ty.is_integer() || *ty.base() == ColumnType::Bool,
            Self::Number => ty.is_float() || Self::Integer.includes(ty),
            Self::NumberOrDecimal => ty.is_decimal() || Self::Number.includes(ty),
            Self::String => *ty.base() == ColumnType::String,
            Self::Array => matches!(ty, ColumnType::Array(_)),
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Integer => "an integer",
            Self::Number | Self::NumberOrDecimal => "a number",
            Self::String => "a String",
            Self::Array => "an Array",
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) name: &'a str,
    pub(crate) arguments: &'a [Argument],
}

impl Call<'_> {
    pub(crate) fn len(&self) -> usize {
        self.arguments.len()
    }

    pub(crate) fn ty(&self, at: usize) -> &ColumnType {
        &self.arguments[at].ty
    }

    pub(crate) fn types(&self) -> Vec<ColumnType> {
        self.arguments.iter().map(|argument| argument.ty.clone()).collect()
    }

    /// Checks the number of arguments and the type of each.
    pub(crate) fn expect(&self, required: &[ArgumentKind], optional: &[ArgumentKind]) -> Result<()> {
        self.expect_count(required.len()..=required.len() + optional.len())?;
        (0..self.len()).zip(required.iter().chain(optional)).try_for_each(|(at, kind)| self.expect_kind(at, *kind))
    }

    pub(crate) fn expect_count(&self, allowed: RangeInclusive<usize>) -> Result<()> {
        match allowed.clone().into_inner() {
            _ if allowed.contains(&self.len()) => Ok(()),
            (least, usize::MAX) => Err(self.wrong_count(format!("at least {least}"))),
            (least, most) if least == most => Err(self.wrong_count(least)),
            (least, most) => Err(self.wrong_count(format!("{least} to {most}"))),
        }
    }

    pub(crate) fn wrong_count(&self, wanted: impl Display) -> Error {
        let message = format!("The number of arguments of {} must be {wanted}, not {}", self.name, self.len());
        Error::new(ErrorCode::NumberOfArgumentsDoesntMatch, message)
    }

    pub(crate) fn expect_kind(&self, at: usize, kind: ArgumentKind) -> Result<()> {
        if kind.includes(self.ty(at)) {
            return Ok(());
        }
        let is_wrong_number = matches!(kind, ArgumentKind::Number) && self.ty(at).is_decimal();
        Err(self.wrong_type(at, if is_wrong_number { "an integer or a float" } else { kind.description() }))
    }

    pub(crate) fn wrong_type(&self, at: usize, wanted: &str) -> Error {
        let message = format!("Argument {} of {} must be {wanted}, not {}", at + 1, self.name, self.ty(at));
        Error::new(ErrorCode::IllegalTypeOfArgument, message)
    }

    pub(crate) fn constant(&self, at: usize) -> Result<&ArrayRef> {
        self.arguments[at].constant.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::IllegalColumn, format!("Argument {} of {} must be a constant", at + 1, self.name))
        })
    }

    pub(crate) fn constant_bytes(&self, at: usize) -> Result<&[u8]> {
        self.expect_kind(at, ArgumentKind::String)?;
        Ok(strings(self.constant(at)?)?.value(0))
    }

    /// For an argument that names or spells something, and so has no use for other bytes than UTF-8.
    pub(crate) fn constant_text(&self, at: usize) -> Result<&str> {
        str::from_utf8(self.constant_bytes(at)?).map_err(|_| {
            Error::new(ErrorCode::BadArguments, format!("Argument {} of {} must be UTF-8", at + 1, self.name))
        })
    }

    pub(crate) fn constant_integer(&self, at: usize) -> Result<i64> {
        self.expect_kind(at, ArgumentKind::Integer)?;
        Ok(Integers::of(self.constant(at)?)?.saturated(0))
    }

    /// The time zone that the argument at `at` names, if there is such an argument.
    pub(crate) fn zone(&self, at: usize) -> Result<Option<Zone>> {
        if at >= self.len() {
            return Ok(None);
        }
        let name = self.constant_text(at)?;
        name.parse().map(Some).map_err(|_| Error::new(ErrorCode::BadArguments, format!("Unknown time zone '{name}'")))
    }
}
