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
        _ => match innermost(owner.ty()) {
            ColumnType::Tuple(members) => {
                let number = name.parse().ok().filter(|_| members.position(name).is_none());
                Expr::call("tupleElement", vec![owner, number.map_or_else(|| Expr::string(name), Expr::unsigned)])?
            }
            ColumnType::Json(json) => {
                // A path ends where a type is asked for, or at a declared path whose value has parts of its own.
                let keys = path.iter().take_while(|key| !key.starts_with(':')).count();
                let has_parts = |keys: &usize| json.type_of(path[..*keys].join(".").as_bytes()).is_nested();
                let (keys, rest) = path.split_at((1..keys).find(has_parts).unwrap_or(keys.max(1)));
                return member(Expr::call("getSubcolumn", vec![owner, Expr::string(keys.join("."))])?, rest);
            }
            ColumnType::Dynamic => {
                let ty = name.strip_prefix(':').unwrap_or(name).trim_matches('`');
                Expr::call("dynamicElement", vec![owner, Expr::string(ty)])?
            }
            _ => return Ok(None),
        },
    };
    member(part, rest)
}

/// The type within any arrays.
fn innermost(ty: &ColumnType) -> &ColumnType {
    if let ColumnType::Array(item) = ty { innermost(item) } else { ty }
}
