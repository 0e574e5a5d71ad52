//! Typed expressions: what the binder makes of the syntax tree, and what plans hold.

mod constant;
mod deferred;
mod evaluate;
mod lambda;
mod literal_columns;
mod spelling;
mod stored_form;

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_functions::{Argument, Function, Operand};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

pub(crate) use deferred::{DeferredId, DeferredValue};
pub(crate) use evaluate::Projection;
pub(crate) use literal_columns::LiteralColumns;

use self::lambda::Lambda;
use self::spelling::Spelling;
use crate::limits;
use crate::syntax::quote_name;

/// The calls whose kernels depend on more than a name and the arguments.
const CAST: &str = "CAST";
const IN: &str = "in";
const NOT_IN: &str = "notIn";

/// Names something within one query that gives columns: a table, an aggregation, a union.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SourceId(pub u32);

/// Names a column throughout one query, so an expression means the same at any place in the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    /// The subquery that will give them. Until it has run, `columns` has their type and no values.
    pub subquery: Option<DeferredId>,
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
    kind: ExprKind,
    ty: ColumnType,
    depth: usize,
    size: usize,
    can_fail: bool,
    /// Only for a constant that was written with more digits than its floats hold.
    spelling: Option<Box<Spelling>>,
    /// Whether some part of it is deferred.
    awaits_values: bool,
    /// Stands in for a constant that is not known yet.
    placeholder: Option<ArrayRef>,
}

impl Node {
    fn leaf(kind: ExprKind, ty: ColumnType) -> Self {
        Self { kind, ty, depth: 1, size: 1, can_fail: false, spelling: None, awaits_values: false, placeholder: None }
    }

    fn of_call(call: Call) -> Result<Self> {
        let arguments = || call.arguments.iter().map(|argument| &argument.0);
        let parts = || arguments().chain(call.lambda.iter().map(|lambda| &lambda.body.0));
        let depth = parts().map(|node| node.depth).max().unwrap_or(0) + 1;
        let size = parts().map(|node| node.size).sum::<usize>() + 1;
        limits::check_depth(depth)?;
        limits::check_size(size)?;
        let can_fail = call.function.can_fail() || arguments().any(|node| node.can_fail);
        let (ty, awaits_values) = (call.function.result_type().clone(), call.awaits_values());
        Ok(Self { depth, size, can_fail, awaits_values, ..Self::leaf(ExprKind::Call(call), ty) })
    }
}

pub(crate) enum ExprKind {
    /// The name is only for messages.
    Column(Slot, String),
    /// One row.
    Constant(ArrayRef),
    /// A constant that is known only when the plan runs, and its name for messages.
    Deferred(DeferredId, String),
    Call(Call),
}

#[derive(Clone)]
pub(crate) struct Call {
    /// The function's canonical name.
    pub name: &'static str,
    /// The kernel. It follows from the other fields, and is no part of the stored form.
    pub function: Function,
    pub arguments: Vec<Expr>,
    pub members: Option<Arc<Members>>,
    lambda: Option<Lambda>,
    /// The positions of the arguments that were bound as columns, and have since been replaced by constants.
    substituted: Vec<usize>,
}

impl Call {
    fn new(name: &'static str, function: Function, arguments: Vec<Expr>) -> Self {
        Self { name, function, arguments, members: None, lambda: None, substituted: Vec::new() }
    }

    fn awaits_values(&self) -> bool {
        self.arguments.iter().any(|argument| argument.0.awaits_values)
            || self.lambda.as_ref().is_some_and(|lambda| lambda.body.0.awaits_values)
            || self.members.as_ref().is_some_and(|members| members.subquery.is_some())
    }
}

impl Expr {
    pub(crate) fn column(slot: Slot, name: impl Into<String>, ty: ColumnType) -> Self {
        Self(Arc::new(Node::leaf(ExprKind::Column(slot, name.into()), ty)))
    }

    pub(crate) fn constant(value: ArrayRef, ty: ColumnType) -> Self {
        Self(Arc::new(Node::leaf(ExprKind::Constant(value), ty)))
    }

    /// A call of a scalar function. On constants, it is folded.
    pub(crate) fn call(name: &str, arguments: Vec<Self>) -> Result<Self> {
        let bind = |arguments: &[Self]| {
            grainlog_functions::bind(name, &arguments.iter().map(Self::argument).collect::<Vec<_>>())
        };
        let name = grainlog_functions::canonical_name(name).unwrap_or_default();
        let call = Call::new(name, bind(&arguments)?, arguments);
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
        Self::folded(Call::new(CAST, function, vec![value]))
    }

    pub(crate) fn in_set(self, members: Members, negated: bool) -> Result<Self> {
        let function = grainlog_functions::bind_in(self.ty(), &members.columns, negated)?;
        let name = if negated { NOT_IN } else { IN };
        Self::folded(Call { members: Some(Arc::new(members)), ..Call::new(name, function, vec![self]) })
    }

    /// Finds the kernel of a call that was bound before, and must still give `ty`.
    fn rebound(
        name: &'static str,
        arguments: Vec<Self>,
        members: Option<Arc<Members>>,
        substituted: Vec<usize>,
        ty: &ColumnType,
    ) -> Result<Self> {
        let function = match (&arguments[..], &members) {
            ([value], None) if name == CAST => grainlog_functions::bind_cast(value.ty(), ty)?,
            ([needle], Some(members)) => grainlog_functions::bind_in(needle.ty(), &members.columns, name == NOT_IN)?,
            _ => {
                let known =
                    arguments.iter().map(Self::argument).enumerate().map(|(position, Argument { ty, constant })| {
                        Argument { ty, constant: constant.filter(|_| !substituted.contains(&position)) }
                    });
                grainlog_functions::bind(name, &known.collect::<Vec<_>>())?
            }
        };
        if function.result_type() != ty {
            let message = format!("{name} was planned to give {ty}, and now gives {}", function.result_type());
            return Err(Error::new(ErrorCode::TypeMismatch, message));
        }
        let call = Call { name, function, arguments, members, lambda: None, substituted };
        if call.substituted.is_empty() { Self::folded(call) } else { Self::unfolded(call) }
    }

    /// `and`, `or` or `tuple` of several, or else the only one.
    pub(crate) fn combine(name: &str, mut members: Vec<Self>) -> Result<Self> {
        if members.len() == 1 { Ok(members.remove(0)) } else { Self::call(name, members) }
    }

    fn folded(call: Call) -> Result<Self> {
        limits::check_type(call.function.result_type())?;
        let constants =
            call.arguments.iter().map(|argument| argument.constant_or_placeholder().cloned().map(Operand::Constant));
        // This answers from a type alone, so it is a constant whatever its argument.
        if call.name == "toTypeName"
            && let [argument] = &call.arguments[..]
        {
            return Ok(Self::string(argument.ty().to_string()));
        }
        let Some(operands) = constants.collect::<Option<Vec<_>>>().filter(|_| call.function.is_deterministic()) else {
            return Self::unfolded(call);
        };
        let (value, ty) = (call.function.call(&operands, 1), call.function.result_type().clone());
        if !call.awaits_values() {
            return Ok(Self::constant(value?, ty));
        }
        // It is folded again with the true values, before any row is read, and may fail then.
        let placeholder = Some(value.unwrap_or_else(|_| ty.defaults(1)));
        Ok(Self(Arc::new(Node { placeholder, can_fail: false, ..Node::of_call(call)? })))
    }

    fn unfolded(call: Call) -> Result<Self> {
        Ok(Self(Arc::new(Node::of_call(call)?)))
    }

    pub(crate) fn kind(&self) -> &ExprKind {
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
        Argument { ty: self.ty().clone(), constant: self.constant_or_placeholder().cloned() }
    }

    pub(crate) fn as_slot(&self) -> Option<Slot> {
        if let ExprKind::Column(slot, _) = self.kind() { Some(*slot) } else { None }
    }

    pub(crate) fn as_call(&self) -> Option<&Call> {
        if let ExprKind::Call(call) = self.kind() { Some(call) } else { None }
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
        let Some(call) = self.as_call().filter(|_| !self.is_uniform()) else { return Ok(self.clone()) };
        let (mut arguments, mut substituted) = (Vec::with_capacity(call.arguments.len()), call.substituted.clone());
        for (position, argument) in call.arguments.iter().enumerate() {
            arguments.push(argument.rewrite(replace)?);
            substituted.extend((arguments[position].is_uniform() && !argument.is_uniform()).then_some(position));
        }
        let (function, members, lambda) = (call.function.clone(), call.members.clone(), call.lambda.clone());
        Self::unfolded(Call { name: call.name, function, arguments, members, lambda, substituted })
    }

    /// Writes out the columns of `source` as the expressions that give them.
    pub(crate) fn substitute(&self, source: SourceId, columns: &[Self]) -> Result<Self> {
        self.rewrite(&mut |node| {
            Ok(node.as_slot().filter(|slot| slot.source == source).map(|slot| columns[slot.column as usize].clone()))
        })
    }

    /// This expression of `parameter`, for another value. Its calls are bound anew, so constants fold.
    pub(crate) fn applied_to(&self, parameter: &Self, value: &Self) -> Result<Self> {
        let call = match self.as_call() {
            _ if self == parameter => return Ok(value.clone()),
            _ if self.is_uniform() => return Ok(self.clone()),
            Some(call) if call.lambda.is_none() && call.members.is_none() => call,
            _ => {
                return Err(Error::new(ErrorCode::BadArguments, format!("{self} is no plain function of {parameter}")));
            }
        };
        let mut arguments =
            call.arguments.iter().map(|it| it.applied_to(parameter, value)).collect::<Result<Vec<_>>>()?;
        if call.name == CAST { arguments.remove(0).cast(self.ty()) } else { Self::call(call.name, arguments) }
    }

    /// Whether the two would be equal if all of their columns were of one source.
    pub(crate) fn equals_but_for_source(&self, other: &Self) -> bool {
        self.equals(other, |a, b| a.column == b.column)
    }

    fn equals(&self, other: &Self, is_same_column: fn(Slot, Slot) -> bool) -> bool {
        if Arc::ptr_eq(&self.0, &other.0) {
            return true;
        }
        self.size() == other.size()
            && match (self.kind(), other.kind()) {
                (ExprKind::Column(a, _), ExprKind::Column(b, _)) => is_same_column(*a, *b),
                (ExprKind::Constant(a), ExprKind::Constant(b)) => self.ty() == other.ty() && a == b,
                (ExprKind::Deferred(a, _), ExprKind::Deferred(b, _)) => self.ty() == other.ty() && a == b,
                (ExprKind::Call(a), ExprKind::Call(b)) => {
                    (a.name, self.ty(), a.arguments.len()) == (b.name, other.ty(), b.arguments.len())
                        && a.arguments.iter().zip(&b.arguments).all(|(a, b)| a.equals(b, is_same_column))
                        && a.members == b.members
                        && a.lambda == b.lambda
                }
                _ => false,
            }
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.equals(other, |a, b| a == b)
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = match self.kind() {
            ExprKind::Column(_, name) if name.ends_with(')') => return f.write_str(name),
            ExprKind::Column(_, name) => return f.write_str(&quote_name(name)),
            ExprKind::Constant(value) => return f.write_str(&constant::quoted(value, self.ty())),
            ExprKind::Deferred(_, label) => return f.write_str(label),
            ExprKind::Call(call) => call,
        };
        if let Some(Lambda { body, names, lists }) = &call.lambda {
            let lists = comma_separated(&call.arguments[..*lists]);
            return write!(f, "{}(({}) -> {body}, {lists})", call.name, names.join(", "));
        }
        write!(f, "{}({}", call.name, comma_separated(&call.arguments))?;
        match &call.members {
            Some(members) if let Some(id) = members.subquery => write!(f, ", {id})"),
            Some(members) => write!(f, ", {} values)", members.count()),
            None if call.name == CAST => write!(f, " AS {})", self.ty()),
            None => f.write_str(")"),
        }
    }
}

pub(crate) fn comma_separated<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
