//! What a JSON type declares of its paths.

use super::ColumnType;

/// The arguments of `JSON(…)`.
///
/// A value is held as a Map from each of its paths, in their order, to that path's value in its [`PathForm`](crate::PathForm). NULL has no
/// entry, and nor has a typed path with its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JsonType {
    /// `max_dynamic_types` and `max_dynamic_paths`. They are only part of the name, as every path is a column.
    pub limits: Vec<(&'static str, u32)>,
    /// The paths that have a type, in their order.
    pub typed: Vec<(String, ColumnType)>,
    /// These paths are left out, with all beneath them.
    pub skipped: Vec<String>,
    /// So is a path that one of these regular expressions matches.
    pub skipped_patterns: Vec<String>,
}

impl JsonType {
    /// Where a path is among [`Self::typed`].
    pub fn position(&self, path: &[u8]) -> Option<usize> {
        self.typed.binary_search_by_key(&path, |(own, _)| own.as_bytes()).ok()
    }

    /// The type that a path is declared with, or else Dynamic.
    pub fn type_of(&self, path: &[u8]) -> &ColumnType {
        self.position(path).map_or(&ColumnType::Dynamic, |at| &self.typed[at].1)
    }

    /// Whether a row that lacks the path has the empty string for it, as for a key of a Map.
    pub fn is_empty_if_absent(&self, path: &[u8]) -> bool {
        let ty = self.type_of(path);
        *ty.base() == ColumnType::String && !ty.is_nullable()
    }

    /// The type of the object at a path. `prefix` is that path and a dot.
    pub fn beneath(&self, prefix: &str) -> Self {
        let typed =
            self.typed.iter().filter_map(|(path, ty)| Some((path.strip_prefix(prefix)?.to_owned(), ty.clone())));
        Self { typed: typed.collect(), ..self.clone() }
    }
}
