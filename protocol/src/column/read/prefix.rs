//! What comes ahead of a column's data, and says how its JSON and Dynamic parts are laid out.

use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use crate::column::dictionary;
use crate::column::variants::{DYNAMIC, JSON_PATHS, JSON_TEXT, NULL, OLD_DYNAMIC, OLD_JSON_PATHS, SHARED};
use crate::wire::{Input, malformed};

/// A Dynamic's types may hold JSON, whose paths are Dynamic again, so the column's own type does not bound the depth.
pub(super) const MAX_DEPTH: usize = 128;

#[derive(Default)]
pub(in crate::column) struct Prefix {
    /// One for each member of a nested type. For JSON, one for each typed path and then for each of `paths`. For a
    /// Dynamic, one for each of `variants`.
    pub(super) parts: Vec<Self>,
    /// JSON's paths that have a column. `None` if it comes as text.
    pub(super) paths: Option<Vec<String>>,
    /// A Dynamic's types, in their order. `None` stands for values that bring their own.
    pub(super) variants: Vec<Option<ColumnType>>,
}

impl Prefix {
    pub(in crate::column) fn read(input: &mut Input, ty: &ColumnType, depth: usize) -> Result<Self> {
        input.spend(1, size_of::<Self>())?;
        let (mut prefix, mut members) = (Self::default(), ty.physical().members());
        let unknown = |version| {
            Error::new(ErrorCode::NotImplemented, format!("Version {version} of the layout of {ty} is not implemented"))
        };
        match ty {
            _ if depth > MAX_DEPTH => return Err(malformed(format!("A value may nest {MAX_DEPTH} deep"))),
            ColumnType::LowCardinality(_) if input.u64()? != dictionary::VERSION => {
                return Err(malformed("A LowCardinality column has an unknown version"));
            }
            ColumnType::Json(json) => match input.u64()? {
                JSON_TEXT => return Ok(prefix),
                version @ (OLD_JSON_PATHS | JSON_PATHS) => {
                    let paths = prefix.paths.insert(read_names(input, version == OLD_JSON_PATHS)?);
                    members =
                        json.typed.iter().map(|(_, ty)| ty).chain(paths.iter().map(|_| &ColumnType::Dynamic)).collect();
                }
                version => return Err(unknown(version)),
            },
            ColumnType::Dynamic => {
                let mut names = match input.u64()? {
                    version @ (OLD_DYNAMIC | DYNAMIC) => read_names(input, version == OLD_DYNAMIC)?,
                    version => return Err(unknown(version)),
                };
                names.push(SHARED.to_owned());
                names.sort();
                if input.u64()? != 0 || names.len() > NULL.into() {
                    return Err(malformed("A Dynamic column must have a byte for each row's type"));
                }
                prefix.variants = names
                    .iter()
                    .map(|name| (name != SHARED).then(|| name.parse()).transpose())
                    .collect::<Result<_>>()?;
                members = prefix.variants.iter().map(|ty| ty.as_ref().unwrap_or(&ColumnType::String)).collect();
            }
            _ => {}
        }
        let parts = members.into_iter().map(|ty| Self::read(input, ty, depth + 1)).collect::<Result<_>>()?;
        Ok(Self { parts, ..prefix })
    }
}

fn read_names(input: &mut Input, has_limit: bool) -> Result<Vec<String>> {
    /// About what a type costs in memory for each byte of its name.
    const BYTES_PER_BYTE: usize = 64;
    if has_limit {
        input.varint()?;
    }
    let count = input.count()?;
    let name = |_| input.string().and_then(|name| input.spend(name.len() + 1, BYTES_PER_BYTE).map(|_| name));
    (0..count).map(name).collect()
}
