//! Turns a scan's conditions into the engine's predicate.

mod dynamic;

use std::sync::Arc;

use arrow::array::BooleanArray;
use grainlog_engine::{AnyValue, OpaqueCondition, ReadProgress};
use grainlog_functions::{holding_predicate, in_predicate, to_predicate, truth};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, NestedStrings, Pattern, Predicate};
use grainlog_types::severity::Severity;
use grainlog_types::{Block, ColumnType, Error, Result};

use super::Scan;
use super::computed::goes_by_shape;
use super::time_range::TimeRange;
use crate::expr::{Call, Expr, ExprKind, Members, Projection};

/// Each comparison, and the one that gives the same with its sides swapped.
const MIRRORED: [(&str, &str); 6] = [
    ("equals", "equals"),
    ("notEquals", "notEquals"),
    ("less", "greater"),
    ("greater", "less"),
    ("lessOrEquals", "greaterOrEquals"),
    ("greaterOrEquals", "lessOrEquals"),
];

pub(super) struct PredicateBuilder<'a> {
    scan: &'a Scan,
    /// What `Predicate::Opaque` points at.
    opaque: Vec<Expr>,
}

/// A scan's conditions, as the engine takes them.
pub(super) struct BuiltPredicate {
    pub predicate: Predicate,
    /// What `Predicate::Opaque` points at.
    pub opaque: Vec<Expr>,
    /// How many of those, from the start, belong to the row filter. `None` if there is no filter.
    of_row_filter: Option<usize>,
}

impl<'a> PredicateBuilder<'a> {
    pub(super) fn build<'m>(
        scan: &'a Scan,
        join_filters: impl Iterator<Item = (ColumnId, &'m Members)>,
    ) -> Result<BuiltPredicate> {
        let (mut builder, (row_filter, own)) = (Self { scan, opaque: Vec::new() }, scan.split_conditions());
        let mut conjuncts = builder.members("and", row_filter)?;
        let of_row_filter = scan.has_row_filter.then_some(builder.opaque.len());
        conjuncts.extend(builder.members("and", own)?);
        for (column, keys) in join_filters {
            conjuncts.extend(in_predicate(column, scan.column(column).ty(), &keys.columns)?);
        }
        let predicate = match conjuncts.len() {
            0 => Predicate::Constant(Some(true)),
            1 => conjuncts.remove(0),
            _ => Predicate::And(conjuncts),
        };
        Ok(BuiltPredicate { predicate, opaque: builder.opaque, of_row_filter })
    }

    fn convert(&mut self, condition: &Expr) -> Result<Predicate> {
        if let Some(predicate) = self.leaf(condition)? {
            return Ok(predicate);
        }
        Ok(match condition.as_call() {
            Some(Call { name: "and", arguments, .. }) => Predicate::And(self.members("and", arguments)?),
            Some(Call { name: "or", arguments, .. }) => Predicate::Or(self.members("or", arguments)?),
            Some(Call { name: "not", arguments, .. }) => Predicate::Not(Box::new(self.convert(&arguments[0])?)),
            Some(call) if let Some(TimeRange { covered, passing }) = time_range(call)? => {
                let beyond = vec![Predicate::Not(Box::new(covered)), self.opaque(condition.clone())];
                Predicate::Or(vec![passing, Predicate::And(beyond)])
            }
            _ => self.on_dynamic(condition)?.unwrap_or_else(|| self.opaque(condition.clone())),
        })
    }

    /// The engine tests the members of AND and OR in any order, but `b != 0 AND intDiv(a, b) > 1` needs its own.
    /// So everything up to the last member that can fail becomes one opaque condition. Repeating a member changes
    /// neither AND nor OR, so those that an index can serve are also given on their own.
    fn members(&mut self, junction: &str, members: &[Expr]) -> Result<Vec<Predicate>> {
        let mut guarded = 0;
        for (position, member) in members.iter().enumerate().skip(1) {
            if member.can_fail() && self.leaf(member)?.is_none() {
                guarded = position + 1;
            }
        }
        let mut predicates = Vec::with_capacity(members.len());
        for member in &members[..guarded] {
            let known = self.opaque.len();
            let predicate = self.convert(member)?;
            predicates.extend(Some(predicate).filter(|_| self.opaque.len() == known));
            self.opaque.truncate(known);
        }
        if guarded > 0 {
            predicates.push(self.opaque(Expr::call(junction, members[..guarded].to_vec())?));
        }
        for member in &members[guarded..] {
            predicates.push(self.convert(member)?);
        }
        Ok(predicates)
    }

    fn opaque(&mut self, condition: Expr) -> Predicate {
        self.opaque.push(condition);
        Predicate::Opaque(self.opaque.len() - 1)
    }

    /// A constant, or a test of one stored column against constants.
    fn leaf(&self, condition: &Expr) -> Result<Option<Predicate>> {
        let call = match condition.kind() {
            ExprKind::Constant(value) => {
                return Ok(Some(Predicate::Constant(truth(value, condition.ty())?.iter().next().flatten())));
            }
            ExprKind::Column(..) => return self.test("notEquals", condition, &[Expr::zero()]),
            ExprKind::Deferred(..) => return Ok(None),
            ExprKind::Call(call) => call,
        };
        if let Some(members) = &call.members {
            let needle = &call.arguments[0];
            let negate = |predicate| if call.name == "notIn" { Predicate::Not(Box::new(predicate)) } else { predicate };
            let predicate = |column| Ok(in_predicate(column, needle.ty(), &members.columns)?.map(negate));
            return if members.may_prune { self.on_value(needle, &predicate) } else { Ok(None) };
        }
        match (&call.arguments[..], MIRRORED.iter().find(|(name, _)| *name == call.name)) {
            ([left, right], Some((_, mirrored))) if left.as_constant().is_some() => {
                self.test(mirrored, right, std::slice::from_ref(left))
            }
            ([subject, constants @ ..], _) if !matches!(call.name, "and" | "or" | "not") => {
                self.test(call.name, subject, constants)
            }
            _ => Ok(None),
        }
    }

    fn test(&self, function: &str, subject: &Expr, constants: &[Expr]) -> Result<Option<Predicate>> {
        if constants.iter().any(|constant| constant.as_constant().is_none()) {
            return Ok(None);
        }
        let arguments: Vec<_> = constants.iter().map(Expr::argument).collect();
        if let Some(predicate) =
            self.on_value(subject, &|column| to_predicate(function, column, subject.ty(), &arguments))?
        {
            return Ok(Some(predicate));
        }
        let (map, place) = match subject.as_call().map(|call| (call.name, &call.arguments[..])) {
            Some(("mapKeys", [map])) => (map, NestedStrings::Key),
            Some(("mapValues", [map])) => (map, NestedStrings::Value),
            _ => return Ok(None),
        };
        self.map_column(map).map_or(Ok(None), |column| holding_predicate(function, column, &place, &arguments))
    }

    /// The predicate that `on_column` makes for a value, restated for the column that the value comes from.
    fn on_value(
        &self,
        value: &Expr,
        on_column: &dyn Fn(ColumnId) -> Result<Option<Predicate>>,
    ) -> Result<Option<Predicate>> {
        if let Some(column) = self.scan.stored_column(value) {
            return on_column(column);
        }
        let restated = |column, change: &dyn Fn(ColumnTest) -> Option<ColumnTest>| {
            Ok(on_column(column)?.and_then(|predicate| with_tests(predicate, change)))
        };
        match value.as_call().map(|call| (call.name, &call.arguments[..])) {
            Some(("toString", [text])) if *text.ty().base() == ColumnType::String => self.on_value(text, on_column),
            Some(("lower", [text])) => self.on_value(text, &|column| {
                restated(column, &|test| match test {
                    ColumnTest::Text(pattern) => pattern.before_lowering().map(ColumnTest::Text),
                    _ => None,
                })
            }),
            Some(("logSeverity", [level])) => self.on_value(level, &|column| restated(column, &test_of_level)),
            _ => Ok(None),
        }
    }

    fn map_column(&self, map: &Expr) -> Option<ColumnId> {
        self.scan.stored_column(map).filter(|_| map.ty().is_map_of_strings())
    }
}

fn time_range(call: &Call) -> Result<Option<TimeRange>> {
    match (&call.arguments[..], MIRRORED.iter().find(|(name, _)| *name == call.name)) {
        ([left, right], Some((_, mirrored))) if left.as_constant().is_some() => TimeRange::of(mirrored, right, left),
        ([left, right], Some(_)) => TimeRange::of(call.name, left, right),
        _ => Ok(None),
    }
}

/// The test of a level that comes to the same as a test of the name of its severity.
fn test_of_level(of_name: ColumnTest) -> Option<ColumnTest> {
    let (names, are_wanted) = match of_name {
        ColumnTest::Compare(Comparison::Equal, name) => (vec![name], true),
        ColumnTest::Compare(Comparison::NotEqual, name) => (vec![name], false),
        ColumnTest::In(names) => (names, true),
        _ => return None,
    };
    let is_named = |severity| names.contains(&Literal::Bytes(Severity::name_of(severity).into()));
    let wanted = Severity::ALL.map(Some).into_iter().chain([None]).filter(|&severity| is_named(severity) == are_wanted);
    Pattern::severities(wanted.collect()).ok().map(ColumnTest::Text)
}

/// The predicate with each of its tests changed, if all of them can be.
fn with_tests(predicate: Predicate, change: &dyn Fn(ColumnTest) -> Option<ColumnTest>) -> Option<Predicate> {
    let each = |members: Vec<Predicate>| members.into_iter().map(|it| with_tests(it, change)).collect::<Option<_>>();
    Some(match predicate {
        Predicate::Column(column, test) => Predicate::Column(column, change(test)?),
        Predicate::Not(inner) => Predicate::Not(Box::new(with_tests(*inner, change)?)),
        Predicate::And(members) => Predicate::And(each(members)?),
        Predicate::Or(members) => Predicate::Or(each(members)?),
        Predicate::Constant(_) | Predicate::Opaque(_) => predicate,
    })
}

/// As [`OpaqueCondition::seeks`].
fn sought_in_map(condition: &Expr) -> Option<AnyValue> {
    let Call { name: name @ ("hasWords" | "matchAnyElement"), arguments, .. } = condition.as_call()? else {
        return None;
    };
    let [values, sought] = &arguments[..] else { return None };
    let of_map = values.as_call().filter(|call| call.name == "mapValues" && !condition.ty().is_nullable())?;
    let (_, sought) = (of_map.arguments.first()?.as_slot()?, sought.as_bytes()?);
    // Only `1e9`, `inf` and `nan` give a number letters.
    let is_in_no_number = |byte: &u8| byte.is_ascii_alphabetic() && !b"einfa".contains(&byte.to_ascii_lowercase());
    let spares_numbers = *name == "hasWords" && sought.iter().any(is_in_no_number);
    Some(if spares_numbers { AnyValue::ButNumbers } else { AnyValue::OfAnyType })
}

struct Opaque {
    projection: Projection,
    columns: Vec<ColumnId>,
    ty: ColumnType,
    can_fail: bool,
    goes_by_shape: bool,
    seeks: Option<AnyValue>,
    /// Whether it meets rows that its user may not see, which an error must not quote.
    is_of_row_filter: bool,
}

impl BuiltPredicate {
    pub(super) fn opaque_conditions(&self, progress: &Arc<ReadProgress>) -> Vec<Arc<dyn OpaqueCondition>> {
        let conditions = self.opaque.iter().enumerate().map(|(position, condition)| {
            // The engine keeps those that can fail in their order. So behind a row filter all count as such, and none
            // ever runs on a hidden row, where even running out of memory would tell something.
            let (ty, can_fail) = (condition.ty().clone(), condition.can_fail() || self.of_row_filter.is_some());
            let is_of_row_filter = self.of_row_filter.is_some_and(|count| position < count);
            let projection = Projection::new(vec![condition.clone()]).within(progress);
            let columns = projection.input_slots().map(|slot| ColumnId(slot.column)).collect();
            Arc::new(Opaque {
                projection,
                columns,
                ty,
                can_fail,
                goes_by_shape: goes_by_shape(condition),
                // The engine would put it to a whole run's values, and so to those of hidden rows.
                seeks: sought_in_map(condition).filter(|_| self.of_row_filter.is_none()),
                is_of_row_filter,
            }) as _
        });
        conditions.collect()
    }
}

impl OpaqueCondition for Opaque {
    fn columns(&self) -> &[ColumnId] {
        &self.columns
    }

    fn can_fail(&self) -> bool {
        self.can_fail
    }

    fn goes_by_shape(&self) -> bool {
        self.goes_by_shape
    }

    fn seeks(&self) -> Option<AnyValue> {
        self.seeks
    }

    fn evaluate(&self, block: &Block) -> Result<BooleanArray> {
        let values = self.projection.apply(block).map_err(|error| match self.is_of_row_filter {
            true => Error::new(error.code, "The user's row filter cannot be worked out for some row"),
            false => error,
        })?;
        truth(&values.columns[0], &self.ty)
    }
}
