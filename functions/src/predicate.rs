//! Conditions on one column, stated so that the engine's indexes can use them.

use arrow::array::{Array, ArrayRef};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, NestedStrings, Predicate};
use grainlog_types::dynamic::Value;
use grainlog_types::{ColumnType, Result, TypeFamily};

use crate::call::{Argument, ArgumentKind};
use crate::column::{Floats, Integers, Lists, is_null_constant, strings};
use crate::compare::{ConstantTest, Side, has_floor, member_literals};
use crate::registry::canonical_name;
use crate::string::{Matcher, Syntax};

/// What `name(column, constants…)` is to the engine: on every row, exactly what the function answers. `None` if only
/// the function can evaluate it.
pub fn to_predicate(
    name: &str,
    column: ColumnId,
    ty: &ColumnType,
    constants: &[Argument],
) -> Result<Option<Predicate>> {
    let Some(name) = canonical_name(name) else { return Ok(None) };
    if ty.is_nested() {
        let place = if matches!(ty, ColumnType::Map(..)) { NestedStrings::Key } else { NestedStrings::Item };
        return if ty.holds_only_strings() { holding_predicate(name, column, &place, constants) } else { Ok(None) };
    }
    let test = |test| Predicate::Column(column, test);
    let is_text = ArgumentKind::String.includes(ty);
    let against_empty = |comparison| test(ColumnTest::Compare(comparison, Literal::Bytes(Vec::new())));
    let (value, value_type) = match (name, constants) {
        ("isNull", []) => return Ok(Some(test(ColumnTest::IsNull))),
        ("isNotNull", []) => return Ok(Some(not(test(ColumnTest::IsNull)))),
        ("empty", []) if is_text => return Ok(Some(against_empty(Comparison::Equal))),
        ("notEmpty", []) if is_text => return Ok(Some(against_empty(Comparison::NotEqual))),
        _ if *ty == ColumnType::Dynamic => return Ok(None),
        (_, [Argument { ty, constant: Some(value) }]) if *ty != ColumnType::Dynamic => (value, ty),
        _ => return Ok(None),
    };
    // An empty list is false for every value, and NULL for NULL.
    let never = || test(ColumnTest::In(Vec::new()));
    let (comparison, syntax) = (comparison_named(name), Syntax::of_function(name).filter(|_| is_text));
    if is_null_constant(value) && (comparison.is_some() || syntax.is_some()) {
        return Ok(Some(Predicate::Constant(None)));
    }
    if let Some(comparison) = comparison {
        if !has_floor(value_type, ty) {
            return Ok(None);
        }
        return Ok(Some(match ConstantTest::new(ty, comparison, Side(value, value_type))? {
            ConstantTest::Compare(comparison, literal) => test(ColumnTest::Compare(comparison, literal)),
            ConstantTest::Always(false) => never(),
            ConstantTest::Always(true) => not(never()),
        }));
    }
    // A function reads a FixedString or an Enum as text only once it is bound.
    let is_plain = |ty: &ColumnType| !matches!(ty.family(), TypeFamily::FixedString | TypeFamily::Enum);
    let Some(syntax) = syntax.filter(|_| is_plain(value_type)) else { return Ok(None) };
    let Matcher { patterns, needs_all, is_negated } = syntax.compile(Side(value, value_type), 0)?;
    let mut tests: Vec<_> = patterns.into_iter().map(|pattern| test(ColumnTest::Text(pattern))).collect();
    let predicate = match tests.len() {
        0 | 1 => tests.pop().unwrap_or_else(never),
        _ if needs_all => Predicate::And(tests),
        _ => Predicate::Or(tests),
    };
    Ok(Some(if is_negated { not(predicate) } else { predicate }))
}

/// As [`to_predicate`], for `has`, `hasAny` and `hasAll` on the strings at one place of an Array or a Map.
pub fn holding_predicate(
    name: &str,
    column: ColumnId,
    place: &NestedStrings,
    constants: &[Argument],
) -> Result<Option<Predicate>> {
    let [Argument { ty, constant: Some(value) }] = constants else { return Ok(None) };
    let needles = match name {
        "has" | "mapContainsKey" if *ty.base() == ColumnType::String && !is_null_constant(value) => value.clone(),
        "hasAny" | "hasAll" if ty.holds_only_strings() => Lists::of(value)?.items,
        _ => return Ok(None),
    };
    let needles = strings(&needles)?.iter().flatten().map(|needle| Literal::Bytes(needle.into()));
    let holds =
        |members| Predicate::Column(column, ColumnTest::Within(place.clone(), Box::new(ColumnTest::In(members))));
    Ok(Some(match name {
        "hasAll" => Predicate::And(needles.map(|needle| holds(vec![needle])).collect()),
        _ => holds(needles.collect()),
    }))
}

/// What `column IN members` is to the engine, as [`to_predicate`] is for a function.
pub fn in_predicate(
    column: ColumnId,
    ty: &ColumnType,
    members: &[(ColumnType, ArrayRef)],
) -> Result<Option<Predicate>> {
    if ty.is_nested() || *ty == ColumnType::Dynamic {
        return Ok(None);
    }
    Ok(Some(Predicate::Column(column, ColumnTest::In(member_literals(ty, members)?))))
}

/// As [`to_predicate`], for a comparison of a Dynamic column with a number. It is right only for the rows that hold numbers.
pub fn number_predicate(name: &str, column: ColumnId, constant: &Argument) -> Option<Predicate> {
    let equal = stored_numbers(constant.constant.as_ref()?, &constant.ty)?;
    let (least, most) = (equal.iter().min()?.clone(), equal.iter().max()?.clone());
    let test = |comparison, bound| Predicate::Column(column, ColumnTest::Compare(comparison, Literal::Bytes(bound)));
    Some(match comparison_named(name)? {
        Comparison::Equal => among(column, equal),
        Comparison::NotEqual => not(among(column, equal)),
        comparison @ (Comparison::Less | Comparison::GreaterOrEqual) => test(comparison, least),
        comparison @ (Comparison::Greater | Comparison::LessOrEqual) => test(comparison, most),
    })
}

/// As [`number_predicate`], for IN.
pub fn number_in_predicate(column: ColumnId, members: &[(ColumnType, ArrayRef)]) -> Option<Predicate> {
    let stored = members.iter().map(|(ty, values)| stored_numbers(values, ty));
    Some(among(column, stored.collect::<Option<Vec<_>>>()?.concat()))
}

fn among(column: ColumnId, stored: Vec<Vec<u8>>) -> Predicate {
    Predicate::Column(column, ColumnTest::In(stored.into_iter().map(Literal::Bytes).collect()))
}

/// Each Dynamic value that equals one of these integers or floats. `None` for any other type, or if one is NaN.
fn stored_numbers(values: &ArrayRef, ty: &ColumnType) -> Option<Vec<Vec<u8>>> {
    let (floats, integers) = (Floats::of(values).ok()?, Integers::of(values).ok()?);
    let mut equal = Vec::new();
    for row in (0..values.len()).filter(|&row| values.is_valid(row)) {
        let float = Some(floats.at(row)).filter(|float| ty.is_integer() || ty.is_float() && !float.is_nan())?;
        let integer = if ty.is_float() { float as i128 } else { integers.exact(row) };
        let is_both = float.fract() == 0.0 && float as i128 == integer;
        let has_64_bits = (i64::MIN.into()..=u64::MAX.into()).contains(&integer);
        equal.extend((ty.is_integer() || is_both && has_64_bits).then_some(Value::Integer(integer)));
        equal.extend((ty.is_float() || is_both).then_some(Value::Float(float)));
        equal.extend((float == 0.0).then_some(Value::Float(-float)));
    }
    Some(equal.into_iter().map(Value::encoded).collect())
}

fn not(predicate: Predicate) -> Predicate {
    Predicate::Not(Box::new(predicate))
}

fn comparison_named(name: &str) -> Option<Comparison> {
    Some(match name {
        "equals" => Comparison::Equal,
        "notEquals" => Comparison::NotEqual,
        "less" => Comparison::Less,
        "lessOrEquals" => Comparison::LessOrEqual,
        "greater" => Comparison::Greater,
        "greaterOrEquals" => Comparison::GreaterOrEqual,
        _ => return None,
    })
}
