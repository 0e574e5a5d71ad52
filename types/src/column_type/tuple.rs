//! The members of a Tuple, which may have names.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use super::ColumnType;
use crate::{Error, ErrorCode, Result};

/// It dereferences to the members' types. Collecting types gives members with no names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TupleMembers {
    types: Box<[ColumnType]>,
    names: Option<Arc<[String]>>,
}

impl TupleMembers {
    /// Each type must have a name of its own.
    pub fn named(names: Vec<String>, types: Vec<ColumnType>) -> Result<Self> {
        if names.len() != types.len() {
            return Err(Error::new(ErrorCode::BadArguments, "Either all members of a Tuple have names, or none does"));
        }
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
            return Err(Error::new(ErrorCode::DuplicateColumn, format!("Two members of a Tuple are named `{name}`")));
        }
        Ok(Self { types: types.into(), names: (!names.is_empty()).then(|| names.into()) })
    }

    /// One for each member, if they have names.
    pub fn names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// The name of the member at this position, or else its number from 1.
    pub fn label(&self, at: usize) -> String {
        self.names().map_or_else(|| (at + 1).to_string(), |names| names[at].clone())
    }

    /// Where the member of this name is.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.names()?.iter().position(|own| own == name)
    }

    /// The same names for other types. They are dropped if there are more or fewer.
    pub fn with_types(&self, types: impl IntoIterator<Item = ColumnType>) -> Self {
        let types: Box<[_]> = types.into_iter().collect();
        Self { names: self.names.clone().filter(|names| names.len() == types.len()), types }
    }
}

impl Deref for TupleMembers {
    type Target = [ColumnType];

    fn deref(&self) -> &[ColumnType] {
        &self.types
    }
}

impl From<Vec<ColumnType>> for TupleMembers {
    fn from(types: Vec<ColumnType>) -> Self {
        Self { types: types.into(), names: None }
    }
}

impl FromIterator<ColumnType> for TupleMembers {
    fn from_iter<I: IntoIterator<Item = ColumnType>>(types: I) -> Self {
        Vec::from_iter(types).into()
    }
}

impl<'a> IntoIterator for &'a TupleMembers {
    type Item = &'a ColumnType;
    type IntoIter = std::slice::Iter<'a, ColumnType>;

    fn into_iter(self) -> Self::IntoIter {
        self.types.iter()
    }
}
