//! The parts of a value that a dot reaches, such as `pair.name` and `attributes.keys`.

use grainlog_types::{ColumnType, Result};

use crate::expr::Expr;

/// `None` if the owner's type has no such part.
pub(super) fn member(owner: Expr, path: &[String]) -> Result<Option<Expr>> {
    let Some((name, rest)) = path.split_first() else { return Ok(Some(owner)) };
    let part = match (owner.ty(), name.as_str()) {
        (ColumnType::Map(..), "keys") => Expr::call("mapKeys", vec![owner])?,
        (ColumnType::Map(..), "values") => Expr::call("mapValues", vec![owner])?,
        (ColumnType::Map(..) | ColumnType::Array(_), "size0") => Expr::call("length", vec![owner])?,
        (ColumnType::Nullable(_), "null") => Expr::call("isNull", vec![owner])?,
        (ty, _) if holds_tuples(ty) => {
            let place = name.parse().map_or_else(|_| Expr::string(name), Expr::unsigned);
            Expr::call("tupleElement", vec![owner, place])?
        }
        _ => return Ok(None),
    };
    member(part, rest)
}

/// Whether it is a Tuple, within any arrays.
fn holds_tuples(ty: &ColumnType) -> bool {
    if let ColumnType::Array(item) = ty { holds_tuples(item) } else { matches!(ty, ColumnType::Tuple(_)) }
}
