//! Typed expressions: what the binder makes of the syntax tree, and what plans hold.

mod constant;
mod evaluate;
mod literal_columns;
mod spelling;

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_functions::{Argument, Function, Operand};
use grainlog_types::{ColumnType, Result};

pub(crate) use evaluate::Projection;
pub(crate) use literal_columns::LiteralColumns;

use self::spelling::Spelling;
use crate::limits;
use crate::syntax::quote_name;

/// Names something within one query that gives columns: a table, an aggregation, a union.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SourceId(pub u32);

/// Names a column throughout one query, so an expression means the same at any place in the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot {
    pub source: SourceId,
    /// The engine's id for a table's column, and otherwise a position.
    pub column: u32,
}

impl SourceId {
    pub(crate) fn slot(self, position: usize) -> Slot {
        Slot { source: self, column: position as u32 }
    }
}

/// The right side of IN.
#[derive(PartialEq)]
pub(crate) struct Members {
    /// Of any length.
    pub columns: Vec<(ColumnType, ArrayRef)>,
    /// Whether the indexes may be given them.
    pub may_prune: bool,
}

impl Members {
    pub(crate) fn count(&self) -> usize {
        self.columns.iter().map(|(_, values)| values.len()).sum()
    }
}

/// Cheap to clone. Two are equal when they compute the same in the same way.
#[derive(Clone)]
pub(crate) struct Expr(Arc<Node>);

struct Node {
    kind: Kind,
    ty: ColumnType,
    depth: usize,
    size: usize,
    can_fail: bool,
    /// Only for a constant that was written with more digits than its floats hold.
    spelling: Option<Box<Spelling>>,
}

pub(crate) enum Kind {
    /// The name is only for messages.
    Column(Slot, String),
    /// One row.
    Constant(ArrayRef),
    Call(Call),
}

pub(crate) struct Call {
    /// The function's canonical name.
    pub name: &'static str,
    pub function: Function,
    pub arguments: Vec<Expr>,
    pub members: Option<Arc<Members>>,
}

impl Expr {
    fn leaf(kind: Kind, ty: ColumnType) -> Self {
        Self(Arc::new(Node { kind, ty, depth: 1, size: 1, can_fail: false, spelling: None }))
    }

    pub(crate) fn column(slot: Slot, name: impl Into<String>, ty: ColumnType) -> Self {
        Self::leaf(Kind::Column(slot, name.into()), ty)
    }

    pub(crate) fn constant(value: ArrayRef, ty: ColumnType) -> Self {
        Self::leaf(Kind::Constant(value), ty)
    }

    /// A call of a scalar function. On constants, it is folded.
    pub(crate) fn call(name: &str, arguments: Vec<Self>) -> Result<Self> {
        let bind = |arguments: &[Self]| {
            grainlog_functions::bind(name, &arguments.iter().map(Self::argument).collect::<Vec<_>>())
        };
        let name = grainlog_functions::canonical_name(name).unwrap_or_default();
        let call = Call { name, function: bind(&arguments)?, arguments, members: None };
        if call.arguments.iter().all(|argument| argument.0.spelling.is_none()) {
            return Self::folded(call);
        }
        let arguments = call.arguments_as_written()?;
        let spelling = Spelling::of_call(name, &arguments);
        let expr = Self::folded(Call { function: bind(&arguments)?, arguments, ..call })?;
        Ok(spelling.into_iter().fold(expr, Self::spelled))
    }

    pub(crate) fn cast(self, to: &ColumnType) -> Result<Self> {
        if self.ty() == to {
            return Ok(self);
        }
        limits::check_type(to)?;
        let value = self.as_written_for(to)?;
        let function = grainlog_functions::bind_cast(value.ty(), to)?;
        Self::folded(Call { name: "CAST", function, arguments: vec![value], members: None })
    }

    pub(crate) fn in_set(self, members: Members, negated: bool) -> Result<Self> {
        let function = grainlog_functions::bind_in(self.ty(), &members.columns, negated)?;
        let name = if negated { "notIn" } else { "in" };
        Self::folded(Call { name, function, arguments: vec![self], members: Some(Arc::new(members)) })
    }

    /// `and`, `or` or `tuple` of several, or else the only one.
    pub(crate) fn combine(name: &str, mut members: Vec<Self>) -> Result<Self> {
        if members.len() == 1 { Ok(members.remove(0)) } else { Self::call(name, members) }
    }

    fn folded(call: Call) -> Result<Self> {
        limits::check_type(call.function.result_type())?;
        let constants = call.arguments.iter().map(|argument| argument.as_constant().cloned().map(Operand::Constant));
        // This answers from a type alone, so it is a constant whatever its argument.
        if call.name == "toTypeName"
            && let [argument] = &call.arguments[..]
        {
            return Ok(Self::string(&argument.ty().to_string()));
        }
        match constants.collect::<Option<Vec<_>>>() {
            Some(operands) if call.function.is_deterministic() => {
                Ok(Self::constant(call.function.call(&operands, 1)?, call.function.result_type().clone()))
            }
            _ => Self::unfolded(call),
        }
    }

    fn unfolded(call: Call) -> Result<Self> {
        let arguments = || call.arguments.iter().map(|argument| &argument.0);
        let depth = arguments().map(|node| node.depth).max().unwrap_or(0) + 1;
        let size = arguments().map(|node| node.size).sum::<usize>() + 1;
        limits::check_depth(depth)?;
        limits::check_size(size)?;
        let can_fail = call.function.can_fail() || arguments().any(|node| node.can_fail);
        let ty = call.function.result_type().clone();
        Ok(Self(Arc::new(Node { kind: Kind::Call(call), ty, depth, size, can_fail, spelling: None })))
    }

    pub(crate) fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub(crate) fn ty(&self) -> &ColumnType {
        &self.0.ty
    }

    /// The number of nodes, with shared ones counted at each use.
    pub(crate) fn size(&self) -> usize {
        self.0.size
    }

    /// Whether some row may make it fail, so that it must not be moved past a condition that guards it.
    pub(crate) fn can_fail(&self) -> bool {
        self.0.can_fail
    }

    /// Whether its type can be true or false.
    pub(crate) fn is_condition(&self) -> bool {
        let ty = self.ty();
        ty.is_integer() || ty.is_float() || matches!(ty.base(), ColumnType::Bool | ColumnType::Nothing)
    }

    pub(crate) fn argument(&self) -> Argument {
        Argument { ty: self.ty().clone(), constant: self.as_constant().cloned() }
    }

    pub(crate) fn as_slot(&self) -> Option<Slot> {
        if let Kind::Column(slot, _) = self.kind() { Some(*slot) } else { None }
    }

    pub(crate) fn as_call(&self) -> Option<&Call> {
        if let Kind::Call(call) = self.kind() { Some(call) } else { None }
    }

    /// Adds the members of a nest of calls of `name`, such as `and` or `tuple`, in order.
    pub(crate) fn flatten(&self, name: &str, members: &mut Vec<Self>) {
        match self.as_call() {
            Some(call) if call.name == name => call.arguments.iter().for_each(|inner| inner.flatten(name, members)),
            _ => members.push(self.clone()),
        }
    }

    /// The first node, from the top and the left, that passes the test.
    pub(crate) fn find<'a>(&'a self, test: &mut impl FnMut(&'a Self) -> bool) -> Option<&'a Self> {
        if test(self) { Some(self) } else { self.as_call()?.arguments.iter().find_map(|inner| inner.find(test)) }
    }

    /// The first column whose source passes the test.
    pub(crate) fn find_column(&self, test: impl Fn(SourceId) -> bool) -> Option<&Self> {
        self.find(&mut |node| node.as_slot().is_some_and(|slot| test(slot.source)))
    }

    pub(crate) fn reads(&self, source: SourceId) -> bool {
        self.find_column(|other| other == source).is_some()
    }

    pub(crate) fn is_deterministic(&self) -> bool {
        self.find(&mut |node| node.as_call().is_some_and(|call| !call.function.is_deterministic())).is_none()
    }

    /// Whether it may be evaluated for other rows than those that it was written for.
    pub(crate) fn is_movable(&self) -> bool {
        !self.can_fail() && self.is_deterministic()
    }

    /// Replaces each topmost node for which `replace` gives another, of the same type.
    pub(crate) fn rewrite(&self, replace: &mut impl FnMut(&Self) -> Result<Option<Self>>) -> Result<Self> {
        if let Some(replacement) = replace(self)? {
            return Ok(replacement);
        }
        let Some(call) = self.as_call() else { return Ok(self.clone()) };
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for argument in &call.arguments {
            arguments.push(argument.rewrite(replace)?);
        }
        Self::unfolded(Call {
            name: call.name,
            function: call.function.clone(),
            arguments,
            members: call.members.clone(),
        })
    }

    /// Writes out the columns of `source` as the expressions that give them.
    pub(crate) fn substitute(&self, source: SourceId, columns: &[Self]) -> Result<Self> {
        self.rewrite(&mut |node| {
            Ok(node.as_slot().filter(|slot| slot.source == source).map(|slot| columns[slot.column as usize].clone()))
        })
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        if Arc::ptr_eq(&self.0, &other.0) {
            return true;
        }
        self.size() == other.size()
            && match (self.kind(), other.kind()) {
                (Kind::Column(a, _), Kind::Column(b, _)) => a == b,
                (Kind::Constant(a), Kind::Constant(b)) => self.ty() == other.ty() && a == b,
                (Kind::Call(a), Kind::Call(b)) => {
                    a.name == b.name && self.ty() == other.ty() && a.arguments == b.arguments && a.members == b.members
                }
                _ => false,
            }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = match self.kind() {
            Kind::Column(_, name) if name.ends_with(')') => return f.write_str(name),
            Kind::Column(_, name) => return f.write_str(&quote_name(name)),
            Kind::Constant(value) => return f.write_str(&constant::quoted(value, self.ty())),
            Kind::Call(call) => call,
        };
        write!(f, "{}({}", call.name, comma_separated(&call.arguments))?;
        match &call.members {
            Some(members) => write!(f, ", {} values)", members.count()),
            None if call.name == "CAST" => write!(f, " AS {})", self.ty()),
            None => f.write_str(")"),
        }
    }
}

pub(crate) fn comma_separated<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
