//! A condition on one Dynamic column, such as a path of JSON, restated for each kind of value that it may hold.
//!
//! A string is stored as it is, and numbers in bytes that sort as they do, so the indexes can test both. The condition
//! itself is left for any other value. Each kind has a range of bytes, so a granule's bounds tell which kinds it has.

use grainlog_functions::{number_in_predicate, number_predicate, truth};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Predicate};
use grainlog_types::dynamic::{MARK, NUMBERS};
use grainlog_types::{Block, ColumnType, Result};

use super::{MIRRORED, PredicateBuilder};
use crate::expr::{Expr, Projection};

impl PredicateBuilder<'_> {
    /// `None` if the condition is not of that sort, or if no index would be of use.
    pub(super) fn on_dynamic(&mut self, condition: &Expr) -> Result<Option<Predicate>> {
        let Some(value) = condition.find_column(|_| true).filter(|value| *value.ty() == ColumnType::Dynamic) else {
            return Ok(None);
        };
        let Some(slot) = value.as_slot().filter(|_| condition.is_deterministic() && !condition.can_fail()) else {
            return Ok(None);
        };
        if condition.find(&mut |node| node.as_slot().is_some_and(|other| other != slot)).is_some() {
            return Ok(None);
        }
        let (column, text) = (ColumnId(slot.column), Expr::column(slot, value.to_string(), ColumnType::String));
        let of_text = condition.rewrite(&mut |node| Ok(is_text_of(node, value).then(|| text.clone())))?;
        let (for_strings, for_numbers) = (self.leaf(&of_text).ok().flatten(), number_test(condition, value, column));
        if for_strings.is_none() && for_numbers.is_none() {
            return Ok(None);
        }
        let itself = self.opaque(condition.clone());
        let for_numbers = match for_numbers {
            Some((test, true)) => test,
            // The second branch is never true. It keeps NULL from becoming false.
            Some((test, false)) => Predicate::Or(vec![
                Predicate::And(vec![test, itself.clone()]),
                Predicate::And(vec![itself.clone(), Predicate::Constant(None)]),
            ]),
            None => itself.clone(),
        };
        let on_null = Projection::new(vec![condition.clone()]).apply(&Block::new(vec![value.ty().defaults(1)]))?;
        let on_null = Predicate::Constant(truth(&on_null.columns[0], condition.ty())?.iter().next().flatten());
        let is_null = Predicate::Column(column, ColumnTest::IsNull);
        let within = |from: Option<&[u8]>, below: Option<&[u8]>, test: Predicate| {
            let bounds = [(Comparison::GreaterOrEqual, from), (Comparison::Less, below)].into_iter();
            let bounds = bounds.filter_map(|(side, end)| Some(ColumnTest::Compare(side, Literal::Bytes(end?.into()))));
            let bounds = bounds.map(|test| Predicate::Column(column, test));
            Predicate::And(bounds.chain([test, Predicate::Not(Box::new(is_null.clone()))]).collect())
        };
        Ok(Some(Predicate::Or(vec![
            within(None, Some(MARK), for_strings.unwrap_or_else(|| itself.clone())),
            within(Some(NUMBERS[0]), Some(NUMBERS[1]), for_numbers),
            within(Some(MARK), Some(NUMBERS[0]), itself.clone()),
            within(Some(NUMBERS[1]), None, itself),
            Predicate::And(vec![is_null.clone(), on_null]),
        ])))
    }
}

/// Whether `expr` is the string that `value` holds, in each row where it holds one.
fn is_text_of(expr: &Expr, value: &Expr) -> bool {
    expr == value
        || expr.as_call().is_some_and(|call| {
            matches!(call.name, "CAST" | "toString" | "dynamicElement")
                && call.arguments[0] == *value
                && *expr.ty().base() == ColumnType::String
        })
}

/// A test that every number passes for which the condition holds, and whether the condition holds for all that pass.
fn number_test(condition: &Expr, value: &Expr, column: ColumnId) -> Option<(Predicate, bool)> {
    let call = condition.as_call()?;
    let (subject, test) = match (&call.arguments[..], &call.members) {
        ([needle], Some(members)) => {
            let test = number_in_predicate(column, &members.columns).filter(|_| members.may_prune)?;
            (needle, if call.name == "notIn" { Predicate::Not(Box::new(test)) } else { test })
        }
        ([left, right], None) if left.as_constant().is_some() => {
            let (_, mirrored) = MIRRORED.iter().find(|(name, _)| *name == call.name)?;
            (right, number_predicate(mirrored, column, &left.argument())?)
        }
        ([left, right], None) => (left, number_predicate(call.name, column, &right.argument())?),
        _ => return None,
    };
    let is_element = subject.as_call().is_some_and(|it| it.name == "dynamicElement" && it.arguments[0] == *value);
    (subject == value || is_element && subject.ty().is_number()).then_some((test, subject == value))
}
