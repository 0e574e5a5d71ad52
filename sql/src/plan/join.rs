//! A join of two inputs.

use std::ops::{Index, IndexMut};

use grainlog_functions::bind_cast;
use grainlog_types::decimal::MAX_PRECISION;
use grainlog_types::{ColumnType, Result};
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::expr::Expr;
use crate::settings::Options;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Side {
    Left,
    Right,
}

impl Side {
    pub(crate) const BOTH: [Self; 2] = [Self::Left, Self::Right];

    pub(crate) fn other(self) -> Self {
        if self == Self::Left { Self::Right } else { Self::Left }
    }
}

impl<T> Index<Side> for [T; 2] {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> IndexMut<Side> for [T; 2] {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct JoinKind {
    /// Whether each side's rows that match nothing are given, with defaults for the other side.
    pub keeps: [bool; 2],
    pub pairs: Pairs,
}

/// Which of the matching pairs are given.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Pairs {
    All,
    /// One for each row of this side.
    FirstFor(Side),
    None,
}

impl JoinKind {
    pub(super) const INNER: Self = Self { keeps: [false; 2], pairs: Pairs::All };

    /// The side whose rows are given at most once, so that one match settles each.
    pub(crate) fn settled_side(self) -> Option<Side> {
        match self.pairs {
            Pairs::All => None,
            Pairs::FirstFor(side) => Some(side),
            Pairs::None => Side::BOTH.into_iter().find(|side| self.keeps[*side]),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Join {
    pub kind: JoinKind,
    pub inputs: [Plan; 2],
    pub keys: Vec<JoinKey>,
    /// What a pair with equal keys must also pass.
    pub conditions: Vec<Expr>,
    /// The side that is read first and held in memory.
    pub build: Side,
    pub options: Options,
    /// Known once the build side has been chosen by it.
    pub estimated_rows: Option<f64>,
    /// In the order that the tables were written, which no setting changes.
    pub(super) row_identity: Option<Vec<Expr>>,
}

/// Two expressions that must be equal, one of each side.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct JoinKey {
    pub sides: [Expr; 2],
    pub form: KeyForm,
}

/// The form in which two values are equal exactly when their bytes are. A value that has none equals nothing.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum KeyForm {
    Signed,
    Unsigned,
    Float,
    /// A type that both sides are cast to.
    Common(ColumnType),
}

impl JoinKey {
    /// If the condition is an equality that hashing can answer.
    pub(super) fn of(condition: &Expr) -> Option<Self> {
        let call = condition.as_call().filter(|call| call.name == "equals" && condition.is_deterministic())?;
        let sides: [Expr; 2] = call.arguments.clone().try_into().ok()?;
        let types = sides.each_ref().map(|side| side.ty().base().clone());
        let is_number = |ty: &ColumnType| ty.is_integer() || ty.is_float() || *ty == ColumnType::Bool;
        let form = match &types {
            _ if sides.iter().any(|side| side.find_column(|_| true).is_none()) => return None,
            _ if types.iter().any(|ty| ty.is_nested() || *ty == ColumnType::Nothing) => return None,
            _ if types.iter().all(ColumnType::is_float) => KeyForm::Float,
            _ if types.iter().all(is_number) && types.iter().any(ColumnType::is_signed_integer) => KeyForm::Signed,
            _ if types.iter().all(is_number) => KeyForm::Unsigned,
            [left, right] if left == right => KeyForm::Common(left.clone()),
            _ if types.iter().any(ColumnType::is_decimal) => KeyForm::Common(holding_both(&types)?),
            _ if types.iter().all(ColumnType::is_temporal) && types[0].is_date() == types[1].is_date() => {
                KeyForm::Common(grainlog_functions::common_type(&types).ok()?)
            }
            _ => return None,
        };
        Some(Self { sides, form })
    }

    /// This key, turned so that each side is the given plan's.
    fn between(mut self, inputs: &[Plan; 2]) -> Option<Self> {
        if !inputs[Side::Left].gives(&self.sides[Side::Left]) {
            self.sides.reverse();
        }
        Side::BOTH.into_iter().all(|side| inputs[side].gives(&self.sides[side])).then_some(self)
    }
}

/// The widest Decimal, if it is sure to hold every value of both types exactly.
fn holding_both(types: &[ColumnType; 2]) -> Option<ColumnType> {
    let scale = types[0].scale().max(types[1].scale());
    let wide = ColumnType::Decimal(MAX_PRECISION, scale);
    let fits = |ty: &ColumnType| ty.is_number() && bind_cast(ty, &wide).is_ok_and(|cast| !cast.can_fail());
    types.iter().all(fits).then_some(wide)
}

impl Join {
    /// The right side is built, as in ClickHouse, until an estimate says otherwise.
    pub(super) fn new(inputs: [Plan; 2], kind: JoinKind, written: Vec<Expr>, options: Options) -> Self {
        let (mut keys, mut conditions) = (Vec::new(), Vec::new());
        for condition in written {
            match JoinKey::of(&condition).and_then(|key| key.between(&inputs)) {
                Some(key) => keys.push(key),
                None => conditions.push(condition),
            }
        }
        let row_identity = match kind.settled_side() {
            Some(side) => inputs[side].row_identity(),
            None => joint_identity(&inputs),
        };
        Self { kind, inputs, keys, conditions, build: Side::Right, options, estimated_rows: None, row_identity }
    }

    /// Whether filtering one side drops just the result's rows that fail the condition. Having its columns is not
    /// enough: both sides have those of a constant, and a row that loses its match may come back with defaults.
    pub(super) fn lets_through_to(&self, side: Side, condition: &Expr) -> bool {
        !self.kind.keeps[side.other()]
            && self.kind.pairs != Pairs::FirstFor(side.other())
            && condition.is_movable()
            && self.inputs[side].gives(condition)
    }
}

pub(super) fn joint_identity(inputs: &[Plan]) -> Option<Vec<Expr>> {
    Some(inputs.iter().map(Plan::row_identity).collect::<Option<Vec<_>>>()?.concat())
}

/// `(a, b) = (c, d)` as `a = c` and `b = d`, so that each can be a key. Any other condition stays whole.
pub(super) fn equalities(condition: Expr) -> Result<Vec<Expr>> {
    let members = |side: &Expr| side.as_call().filter(|call| call.name == "tuple").map(|call| call.arguments.clone());
    let sides = condition.as_call().filter(|call| call.name == "equals").map(|call| &call.arguments);
    match sides.and_then(|sides| members(&sides[0]).zip(members(&sides[1]))) {
        Some((left, right)) => left.into_iter().zip(right).map(|(a, b)| Expr::call("equals", vec![a, b])).collect(),
        None => Ok(vec![condition]),
    }
}
