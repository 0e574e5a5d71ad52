//! Where constants fall among the values of a column's type. Comparisons, IN and the engine's predicates all start
//! here, which is why they agree.

use std::cmp::Ordering;
use std::net::{Ipv4Addr, Ipv6Addr};

use arrow::array::{Array, AsArray};
use grainlog_index::Literal;
use grainlog_types::calendar::{NANOS_PER_SECOND, SECONDS_PER_DAY, WallClock, ticks_per_second};
use grainlog_types::decimal::to_sortable;
use grainlog_types::text::{Scaled, lossy, parse_best_effort, parse_ipv4, parse_ipv6, scale_decimal, scale_float};
use grainlog_types::{ColumnType, ErrorCode, PhysicalType, Result, TypeFamily, uuid_to_column};
use uuid::Uuid;

use super::incomparable;
use super::order::{Side, integer_against_float, nanos};
use crate::call::ArgumentKind;
use crate::cast::{cannot_parse, parse_bool, to_text};
use crate::column::{Floats, Integers, Units, addresses, strings, unpadded};
use crate::common_type::is_text;

/// Further from zero than any 64-bit integer, and far from the ends of an `i128`.
const BEYOND_INTEGERS: f64 = 1e30;

/// A constant, rounded down to a value of the column's type.
pub(super) struct Floor {
    /// The greatest value that is not above the constant: an integer in the column's unit, a float, or bytes.
    pub(super) value: Literal,
    /// Whether the rounding changed nothing.
    pub(super) is_exact: bool,
}

impl Floor {
    fn at(value: Literal) -> Self {
        Self { value, is_exact: true }
    }

    fn of_float(value: f64) -> Option<Self> {
        (!value.is_nan()).then_some(Self::at(Literal::Float(value)))
    }

    fn among_integers(value: f64) -> Option<Self> {
        let floor = Literal::Int(value.floor().clamp(-BEYOND_INTEGERS, BEYOND_INTEGERS) as i128);
        (!value.is_nan()).then_some(Self { value: floor, is_exact: value.floor() == value })
    }

    fn among_floats(value: i128) -> Self {
        let nearest = value as f64;
        let order = integer_against_float(value, nearest);
        let floor = if order == Some(Ordering::Less) { nearest.next_down() } else { nearest };
        Self { value: Literal::Float(floor), is_exact: order == Some(Ordering::Equal) }
    }

    /// `scaled` is the constant in the units of `ty`, or `None` if it is too far from zero for 128 bits.
    fn among_units(scaled: Option<Scaled>, is_negative: bool, ty: &ColumnType) -> Self {
        let is_exact = scaled.is_some_and(|scaled| scaled.is_exact);
        let floor = match scaled {
            Some(scaled) => Some(scaled.whole - i128::from(is_negative && !is_exact)),
            None => (!is_negative).then_some(i128::MAX),
        };
        let value = match ty.physical() {
            // No bytes at all come before every value.
            PhysicalType::Int128 => Literal::Bytes(floor.map(|floor| to_sortable(floor).into()).unwrap_or_default()),
            _ => Literal::Int(floor.unwrap_or(i128::MIN).clamp(-1 << 99, 1 << 99)),
        };
        Self { value, is_exact }
    }

    fn of_decimal_among_floats(decimals: &Units, row: usize) -> Option<Self> {
        let nearest: f64 = format!("{}e-{}", decimals.at(row), decimals.scale).parse().ok()?;
        let order = decimals.against_float(row, nearest)?;
        let floor = if order.is_lt() { nearest.next_down() } else { nearest };
        Some(Self { value: Literal::Float(floor), is_exact: order.is_eq() })
    }

    /// Zeros at the end make no difference to a FixedString.
    fn among_padded(text: &[u8], length: usize) -> Self {
        let mut padded = text.to_vec();
        padded.resize(length, 0);
        Self { value: Literal::Bytes(padded), is_exact: unpadded(text).len() <= length }
    }

    fn among_addresses(address: Ipv6Addr, ty: &ColumnType) -> Self {
        match address.to_ipv4_mapped() {
            _ if *ty != ColumnType::Ipv4 => Self::at(Literal::Bytes(address.octets().into())),
            Some(narrow) => Self::at(Literal::Int(narrow.to_bits().into())),
            None if address < Ipv4Addr::UNSPECIFIED.to_ipv6_mapped() => {
                Self { value: Literal::Int(-1), is_exact: false }
            }
            None => Self { value: Literal::Int(u32::MAX.into()), is_exact: false },
        }
    }

    /// `clock` tells where a Date's day starts.
    fn among_times(nanos: i128, ty: &ColumnType, clock: &WallClock) -> Self {
        let per_tick = i128::from(NANOS_PER_SECOND / ticks_per_second(ty.precision()));
        let (ticks, is_exact) = (nanos.div_euclid(per_tick), nanos % per_tick == 0);
        if !ty.is_date() {
            return Self { value: Literal::Int(ticks), is_exact };
        }
        let seconds = ticks.clamp(-1 << 40, 1 << 40) as i64;
        let day = clock.local(seconds).div_euclid(SECONDS_PER_DAY);
        Self { value: Literal::Int(day.into()), is_exact: is_exact && clock.start_of_day(day) == seconds }
    }

    /// As in ClickHouse, text is read as a value of the type, so a time loses any digits beyond the type's.
    fn of_text(bytes: &[u8], ty: &ColumnType, clock: &WallClock) -> Result<Option<Self>> {
        let text = &*lossy(bytes);
        let floor = match ty.family() {
            TypeFamily::String => Some(Some(Self::at(Literal::Bytes(bytes.into())))),
            TypeFamily::FixedString => ty.physical().width().map(|length| Some(Self::among_padded(bytes, length))),
            // A name that the Enum lacks equals nothing.
            TypeFamily::Enum => match ty {
                ColumnType::Enum(members) => Some(members.parse(text).map(|it| Self::at(Literal::Int(it.into())))),
                _ => None,
            },
            TypeFamily::Address if *ty == ColumnType::Ipv4 => {
                parse_ipv4(text).map(|address| Some(Self::at(Literal::Int(address.to_bits().into()))))
            }
            TypeFamily::Address => parse_ipv6(text).map(|address| Some(Self::among_addresses(address, ty))),
            TypeFamily::Uuid => {
                Uuid::try_parse(text).ok().map(|uuid| Some(Self::at(Literal::Bytes(uuid_to_column(uuid).into()))))
            }
            TypeFamily::Bool => parse_bool(text).map(|value| Some(Self::at(Literal::Int(value.into())))),
            TypeFamily::Float if *ty == ColumnType::Float32 => {
                text.parse::<f32>().ok().map(|value| Self::of_float(value.into()))
            }
            TypeFamily::Float => text.parse().ok().map(Self::of_float),
            TypeFamily::Decimal => scale_decimal(text, ty.scale())
                .map(|scaled| Some(Self::among_units(Some(Scaled { is_exact: true, ..scaled }), false, ty))),
            TypeFamily::Date | TypeFamily::DateTime => parse_best_effort(text, ty.zone()).map(|nanos| {
                let floor = Self::among_times(nanos, ty, clock);
                Some(if ty.is_date() { floor } else { Self::at(floor.value) })
            }),
            TypeFamily::Nothing | TypeFamily::Dynamic | TypeFamily::Nested => None,
            TypeFamily::Integer => {
                text.parse::<i128>().ok().map(|value| Some(Self::at(Literal::Int(value.clamp(-1 << 99, 1 << 99)))))
            }
        };
        let code = if ty.is_temporal() { ErrorCode::CannotParseDatetime } else { ErrorCode::TypeMismatch };
        floor.ok_or_else(|| cannot_parse(code, text, ty))
    }
}

/// The floor of each of `constants` among the values of the scalar type `ty`. NULL and NaN have none.
pub(super) fn floors(ty: &ColumnType, constants: Side<'_>) -> Result<Vec<Option<Floor>>> {
    let (ty, Side(column, source)) = (ty.base(), constants);
    let (source, rows, clock) = (source.base(), 0..column.len(), WallClock::new(source.zone()));
    let is_number = ArgumentKind::Number.includes(ty);
    let mut floors: Vec<_> = match source {
        _ if [ty, source].contains(&&ColumnType::Nothing) => rows.map(|_| None).collect(),
        ColumnType::String => {
            let floor = |text: Option<&[u8]>| text.map_or(Ok(None), |text| Floor::of_text(text, ty, &clock));
            strings(column)?.iter().map(floor).collect::<Result<_>>()?
        }
        // Only IN comes here with these. A value that is not of the type equals nothing.
        ColumnType::Dynamic => {
            let floor = |text: Option<&[u8]>| Floor::of_text(text?, ty, &clock).ok().flatten();
            strings(&to_text(column, source)?)?.iter().map(floor).collect()
        }
        ColumnType::Enum(_) if ty.family() == TypeFamily::Enum => {
            Integers::of(column)?.bits.iter().map(|&number| Some(Floor::at(Literal::Int(number.into())))).collect()
        }
        _ if is_text(ty) && is_text(source) => floors(ty, Side(&to_text(column, source)?, &ColumnType::String))?,
        ColumnType::Ipv4 | ColumnType::Ipv6 | ColumnType::FixedString(16)
            if ty.family() == TypeFamily::Address
                || (ty, source) == (&ColumnType::FixedString(16), &ColumnType::Ipv6) =>
        {
            addresses(column)?.into_iter().map(|address| Some(Floor::among_addresses(address, ty))).collect()
        }
        _ if is_number && let Some(source) = source.underlying_integer() => floors(ty, Side(column, source))?,
        _ if ArgumentKind::Number.includes(source)
            && let Some(ty) = ty.underlying_integer() =>
        {
            floors(ty, constants)?
        }
        ColumnType::Uuid if ty == source => {
            let uuids = column.as_fixed_size_binary();
            rows.map(|row| Some(Floor::at(Literal::Bytes(uuids.value(row).into())))).collect()
        }
        _ if ty.is_decimal() && source.is_float() => {
            let floor = |&float: &f64| {
                (!float.is_nan()).then(|| Floor::among_units(scale_float(float, ty.scale()), float < 0.0, ty))
            };
            Floats::of(column)?.0.iter().map(floor).collect()
        }
        ColumnType::Decimal(..) if ty.is_float() => {
            let decimals = Units::of(column, source)?;
            rows.map(|row| Floor::of_decimal_among_floats(&decimals, row)).collect()
        }
        _ if (ty.is_decimal() || source.is_decimal()) && Units::can_hold(ty) && Units::can_hold(source) => {
            let units = Units::of(column, source)?;
            rows.map(|row| Some(Floor::among_units(units.rescaled(row, ty.scale()), units.at(row) < 0, ty))).collect()
        }
        _ if is_number && source.is_float() => {
            let floor = if ty.is_float() { Floor::of_float } else { Floor::among_integers };
            Floats::of(column)?.0.iter().copied().map(floor).collect()
        }
        _ if ArgumentKind::Integer.includes(source) && (is_number || ty.is_date()) => {
            let integers = Integers::of(column)?;
            let floor = |value| if ty.is_float() { Floor::among_floats(value) } else { Floor::at(Literal::Int(value)) };
            rows.map(|row| Some(floor(integers.exact(row)))).collect()
        }
        _ if source.is_temporal() && (ty.is_temporal() || ArgumentKind::Integer.includes(ty))
            || ty.is_temporal() && ArgumentKind::Number.includes(source) =>
        {
            let instants = nanos(constants, ty.zone())?;
            instants.into_iter().map(|nanos| Some(Floor::among_times(nanos?, ty, &clock))).collect()
        }
        _ => return Err(incomparable(ty, source)),
    };
    if let Some(nulls) = column.nulls() {
        floors.iter_mut().zip(nulls).filter(|(_, valid)| !valid).for_each(|(floor, _)| *floor = None);
    }
    Ok(floors)
}
