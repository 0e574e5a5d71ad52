//! An expression as plain data. A call's kernel is not part of it, and is found again by name when it is read.

use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_types::{Block, ColumnType, Error, ErrorCode, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::deferred::DeferredId;
use super::{CAST, Expr, ExprKind, IN, Lambda, Members, NOT_IN, Slot};
use crate::block_encoding::{decode, encode};

#[derive(Serialize, Deserialize)]
enum StoredExpr {
    Column(Slot, String, ColumnType),
    Constant(StoredValues),
    Deferred(DeferredId, String, StoredValues),
    Call { name: String, arguments: Vec<Expr>, members: Option<StoredMembers>, substituted: Vec<usize>, ty: ColumnType },
    WithLambda { name: String, lambda: Lambda, arguments: Vec<Expr> },
}

#[derive(Serialize, Deserialize)]
struct StoredMembers {
    columns: Vec<StoredValues>,
    may_prune: bool,
    subquery: Option<DeferredId>,
}

#[derive(Serialize, Deserialize)]
struct StoredValues(ColumnType, Vec<u8>);

impl StoredValues {
    fn new(ty: &ColumnType, values: &ArrayRef) -> Result<Self> {
        Ok(Self(ty.clone(), encode(&Block::new(vec![values.clone()]))?))
    }

    fn read(self) -> Result<(ColumnType, ArrayRef)> {
        let values = decode(self.1)?.columns.pop().filter(|values| *values.data_type() == self.0.arrow_type());
        let wrong = || Error::new(ErrorCode::IncorrectData, format!("A plan's constant is no {}", self.0));
        values.ok_or_else(wrong).map(|values| (self.0, values))
    }
}

impl StoredExpr {
    fn new(expr: &Expr) -> Result<Self> {
        let values = |values| StoredValues::new(expr.ty(), values);
        Ok(match expr.kind() {
            ExprKind::Column(slot, name) => Self::Column(*slot, name.clone(), expr.ty().clone()),
            ExprKind::Constant(value) => Self::Constant(values(value)?),
            ExprKind::Deferred(id, label) => Self::Deferred(
                *id,
                label.clone(),
                values(expr.0.placeholder.as_ref().unwrap_or(&expr.ty().defaults(1)))?,
            ),
            ExprKind::Call(call) if let Some(lambda) = call.lambda.clone() => {
                Self::WithLambda { name: call.name.to_owned(), lambda, arguments: call.arguments.clone() }
            }
            ExprKind::Call(call) => {
                let members = call.members.as_deref().map(|&Members { ref columns, may_prune, subquery }| {
                    let columns = columns.iter().map(|(ty, values)| StoredValues::new(ty, values));
                    columns.collect::<Result<_>>().map(|columns| StoredMembers { columns, may_prune, subquery })
                });
                Self::Call {
                    name: call.name.to_owned(),
                    arguments: call.arguments.clone(),
                    members: members.transpose()?,
                    substituted: call.substituted.clone(),
                    ty: expr.ty().clone(),
                }
            }
        })
    }

    fn read(self) -> Result<Expr> {
        match self {
            Self::Column(slot, name, ty) => Ok(Expr::column(slot, name, ty)),
            Self::Constant(value) => value.read().map(|(ty, value)| Expr::constant(value, ty)),
            Self::Deferred(id, label, value) => value.read().map(|(ty, value)| Expr::deferred(id, label, value, ty)),
            Self::WithLambda { name, lambda, arguments } => Expr::folded(lambda.into_call(&name, arguments)?),
            Self::Call { name, arguments, members, substituted, ty } => {
                let own = [CAST, IN, NOT_IN].into_iter().find(|own| *own == name);
                let unknown = || Error::new(ErrorCode::UnknownFunction, format!("A plan calls an unknown `{name}`"));
                let name = own.or_else(|| grainlog_functions::canonical_name(&name)).ok_or_else(unknown)?;
                let members = members.map(|StoredMembers { columns, may_prune, subquery }| {
                    let columns = columns.into_iter().map(StoredValues::read).collect::<Result<_>>();
                    columns.map(|columns| Arc::new(Members { columns, may_prune, subquery }))
                });
                Expr::rebound(name, arguments, members.transpose()?, substituted, &ty)
            }
        }
    }
}

impl Serialize for Expr {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredExpr::new(self).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Expr {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredExpr::deserialize(deserializer)?.read().map_err(de::Error::custom)
    }
}
