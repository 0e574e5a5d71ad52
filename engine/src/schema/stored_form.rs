//! A schema on the disk: a manifest has its declared columns, and files of keys and the log have the others. The
//! schema's own `Serialize` is for plans, which never outlive a release.

use std::sync::Arc;

use grainlog_index::{ColumnId, Damage};
use grainlog_types::ColumnType;
use grainlog_types::main_columns::TIME_NAME;

use super::{ColumnRole, ColumnSchema, Columns, IndexKind, RowPolicy, TableSchema, Ttl};
use crate::stored::v2;

impl TableSchema {
    /// All but its keys and its row policy, which a manifest has apart.
    pub(crate) fn to_stored(&self) -> v2::TableSchema {
        // Every field is named, so that a new one cannot be left out by mistake.
        let Self {
            columns,
            partition_by,
            order_by,
            granule_rows,
            ttl,
            row_policy: _,
            definition,
            next_column,
            generation: _,
            main: _,
        } = self;
        let numbers = |ids: &[ColumnId]| ids.iter().map(|id| id.0).collect();
        let ttl = ttl.map(|Ttl { column, seconds, whole_parts_only }| v2::Ttl {
            column: column.0,
            seconds,
            whole_parts_only,
        });
        v2::TableSchema {
            declared: columns.declared_positions().iter().map(|&at| (at as u32, (&columns[at]).into())).collect(),
            partition_by: numbers(partition_by),
            order_by: numbers(order_by),
            granule_rows: *granule_rows,
            ttl,
            definition: definition.clone(),
            next_column: *next_column,
        }
    }

    /// `keys` are in order, and fill the places that the declared columns leave.
    pub(crate) fn from_stored(
        stored: v2::TableSchema,
        row_policy: v2::RowPolicy,
        keys: Vec<ColumnSchema>,
    ) -> Result<Self, Damage> {
        let (mut columns, mut keys) = (Columns::default(), keys.into_iter());
        for (position, declared) in stored.declared {
            keys.by_ref().take((position as usize).saturating_sub(columns.len())).for_each(|key| columns.push(key));
            columns.push(declared.try_into()?);
        }
        keys.for_each(|key| columns.push(key));
        let ids = |numbers: Vec<u32>| numbers.into_iter().map(ColumnId).collect();
        let ttl = stored.ttl.map(|v2::Ttl { column, seconds, whole_parts_only }| Ttl {
            column: ColumnId(column),
            seconds,
            whole_parts_only,
        });
        let mut schema = Self {
            columns,
            partition_by: ids(stored.partition_by),
            order_by: ids(stored.order_by),
            granule_rows: stored.granule_rows,
            ttl,
            row_policy: row_policy.into(),
            definition: stored.definition,
            next_column: stored.next_column,
            generation: 0,
            main: Arc::default(),
        };
        schema.record_main_columns();
        Ok(schema)
    }

    /// For a schema of format version 1, which stored a column that ingest made just as one that ALTER added. A table
    /// that ingest made starts with its time alone, and in such a table they are nearly always ingest's.
    pub(crate) fn infer_keys_of_version_1(&mut self) {
        let may_be_key =
            |column: &ColumnSchema| column.role == ColumnRole::Plain && column.indexes.contains(&IndexKind::Automatic);
        let first = self.columns.iter().filter(|column| !column.is_hidden() && column.indexes.is_empty());
        if first.map(|column| column.name.as_str()).eq([TIME_NAME]) {
            self.columns.rearrange(|columns| {
                columns
                    .iter_mut()
                    .for_each(|column| column.is_inferred = may_be_key(column) && column.ty.is_nullable());
            });
            self.record_main_columns();
        }
    }
}

pub(crate) fn keys_to_stored<'a>(keys: impl IntoIterator<Item = &'a ColumnSchema>) -> v2::Keys {
    let mut kinds: Vec<(&ColumnType, &[IndexKind])> = Vec::new();
    let keys = keys.into_iter().map(|key| {
        let kind = (&key.ty, &key.indexes[..]);
        let known = kinds.iter().position(|known| *known == kind).unwrap_or_else(|| {
            kinds.push(kind);
            kinds.len() - 1
        });
        v2::Key { id: key.id.0, name: key.name.clone(), kind: known as u32 }
    });
    let keys = keys.collect();
    let kinds = kinds.into_iter().map(|(ty, indexes)| v2::KeyKind {
        type_name: ty.to_string(),
        indexes: indexes.iter().map(Into::into).collect(),
    });
    v2::Keys { kinds: kinds.collect(), keys }
}

pub(crate) fn keys_from_stored(v2::Keys { kinds, keys }: v2::Keys) -> Result<Vec<ColumnSchema>, Damage> {
    let kinds = kinds.into_iter().map(|kind| {
        Ok((parse_type(&kind.type_name)?, kind.indexes.into_iter().map(IndexKind::from).collect::<Vec<_>>()))
    });
    let kinds = kinds.collect::<Result<Vec<_>, Damage>>()?;
    let keys = keys.into_iter().map(|key| {
        let (ty, indexes) = kinds.get(key.kind as usize).ok_or(Damage::OUT_OF_BOUNDS)?.clone();
        Ok(ColumnSchema::inferred(ColumnId(key.id), key.name, ty, indexes))
    });
    keys.collect()
}

fn parse_type(name: &str) -> Result<ColumnType, Damage> {
    name.parse().map_err(|_| Damage("it has a column of an unknown type"))
}

impl From<&ColumnSchema> for v2::ColumnSchema {
    fn from(ColumnSchema { id, name, ty, role, indexes, is_inferred: _ }: &ColumnSchema) -> Self {
        let role = match role {
            ColumnRole::Plain => v2::ColumnRole::Plain,
            ColumnRole::Default(text) => v2::ColumnRole::Default(text.clone()),
            ColumnRole::Materialized(text) => v2::ColumnRole::Materialized(text.clone()),
            ColumnRole::Hidden(text) => v2::ColumnRole::Hidden(text.clone()),
            ColumnRole::Alias(text) => v2::ColumnRole::Alias(text.clone()),
            ColumnRole::Ephemeral(text) => v2::ColumnRole::Ephemeral(text.clone()),
        };
        let indexes = indexes.iter().map(Into::into).collect();
        Self { id: id.0, name: name.clone(), type_name: ty.to_string(), role, indexes }
    }
}

impl TryFrom<v2::ColumnSchema> for ColumnSchema {
    type Error = Damage;

    fn try_from(v2::ColumnSchema { id, name, type_name, role, indexes }: v2::ColumnSchema) -> Result<Self, Damage> {
        let role = match role {
            v2::ColumnRole::Plain => ColumnRole::Plain,
            v2::ColumnRole::Default(text) => ColumnRole::Default(text),
            v2::ColumnRole::Materialized(text) => ColumnRole::Materialized(text),
            v2::ColumnRole::Hidden(text) => ColumnRole::Hidden(text),
            v2::ColumnRole::Alias(text) => ColumnRole::Alias(text),
            v2::ColumnRole::Ephemeral(text) => ColumnRole::Ephemeral(text),
        };
        let indexes = indexes.into_iter().map(Into::into).collect();
        Ok(Self { id: ColumnId(id), name, ty: parse_type(&type_name)?, role, indexes, is_inferred: false })
    }
}

impl From<&IndexKind> for v2::IndexKind {
    fn from(kind: &IndexKind) -> Self {
        match *kind {
            IndexKind::Set { max_values } => Self::Set { max_values },
            IndexKind::Bloom { false_positive_rate } => Self::Bloom { false_positive_rate },
            IndexKind::Token => Self::Token,
            IndexKind::Automatic => Self::Automatic,
        }
    }
}

impl From<v2::IndexKind> for IndexKind {
    fn from(stored: v2::IndexKind) -> Self {
        match stored {
            v2::IndexKind::Set { max_values } => Self::Set { max_values },
            v2::IndexKind::Bloom { false_positive_rate } => Self::Bloom { false_positive_rate },
            v2::IndexKind::Token => Self::Token,
            v2::IndexKind::Automatic => Self::Automatic,
        }
    }
}

impl From<&RowPolicy> for v2::RowPolicy {
    fn from(policy: &RowPolicy) -> Self {
        let numbers = |ids: &[ColumnId]| ids.iter().map(|id| id.0).collect();
        match policy {
            RowPolicy::Keep => Self::Keep,
            RowPolicy::Sum(ids) => Self::Sum(numbers(ids)),
            RowPolicy::SumAllBut(ids) => Self::SumAllBut(numbers(ids)),
            RowPolicy::Discard => Self::Discard,
            RowPolicy::Refuse => Self::Refuse,
        }
    }
}

impl From<v2::RowPolicy> for RowPolicy {
    fn from(stored: v2::RowPolicy) -> Self {
        let ids = |numbers: Vec<u32>| numbers.into_iter().map(ColumnId).collect();
        match stored {
            v2::RowPolicy::Keep => Self::Keep,
            v2::RowPolicy::Sum(numbers) => Self::Sum(ids(numbers)),
            v2::RowPolicy::SumAllBut(numbers) => Self::SumAllBut(ids(numbers)),
            v2::RowPolicy::Discard => Self::Discard,
            v2::RowPolicy::Refuse => Self::Refuse,
        }
    }
}
