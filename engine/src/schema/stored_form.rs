//! A schema as a manifest holds it. The schema's own `Serialize` is for plans, which never outlive a release.

use grainlog_index::{ColumnId, Damage};

use super::{ColumnRole, ColumnSchema, IndexKind, TableSchema, Ttl};
use crate::stored::{Stored, v1};

impl Stored for TableSchema {
    type V1 = v1::TableSchema;

    fn to_v1(&self) -> Self::V1 {
        // Every field is named, so that a new one cannot be left out by mistake.
        let Self { columns, partition_by, order_by, granule_rows, ttl, definition, next_column, generation: _ } = self;
        let numbers = |ids: &[ColumnId]| ids.iter().map(|id| id.0).collect();
        let ttl = ttl.map(|Ttl { column, seconds, whole_parts_only }| v1::Ttl {
            column: column.0,
            seconds,
            whole_parts_only,
        });
        v1::TableSchema {
            columns: columns.to_v1(),
            partition_by: numbers(partition_by),
            order_by: numbers(order_by),
            granule_rows: *granule_rows,
            ttl,
            definition: definition.clone(),
            next_column: *next_column,
        }
    }

    fn from_v1(stored: Self::V1) -> Result<Self, Damage> {
        let ids = |numbers: Vec<u32>| numbers.into_iter().map(ColumnId).collect();
        let ttl = stored.ttl.map(|v1::Ttl { column, seconds, whole_parts_only }| Ttl {
            column: ColumnId(column),
            seconds,
            whole_parts_only,
        });
        Ok(Self {
            columns: Stored::from_v1(stored.columns)?,
            partition_by: ids(stored.partition_by),
            order_by: ids(stored.order_by),
            granule_rows: stored.granule_rows,
            ttl,
            definition: stored.definition,
            next_column: stored.next_column,
            generation: 0,
        })
    }
}

impl Stored for ColumnSchema {
    type V1 = v1::ColumnSchema;

    fn to_v1(&self) -> Self::V1 {
        let Self { id, name, ty, role, indexes } = self;
        let role = match role {
            ColumnRole::Plain => v1::ColumnRole::Plain,
            ColumnRole::Default(text) => v1::ColumnRole::Default(text.clone()),
            ColumnRole::Materialized(text) => v1::ColumnRole::Materialized(text.clone()),
            ColumnRole::Hidden(text) => v1::ColumnRole::Hidden(text.clone()),
        };
        v1::ColumnSchema { id: id.0, name: name.clone(), type_name: ty.to_string(), role, indexes: indexes.to_v1() }
    }

    fn from_v1(stored: Self::V1) -> Result<Self, Damage> {
        let ty = stored.type_name.parse().map_err(|_| Damage("it has a column of an unknown type"))?;
        let role = match stored.role {
            v1::ColumnRole::Plain => ColumnRole::Plain,
            v1::ColumnRole::Default(text) => ColumnRole::Default(text),
            v1::ColumnRole::Materialized(text) => ColumnRole::Materialized(text),
            v1::ColumnRole::Hidden(text) => ColumnRole::Hidden(text),
        };
        Ok(Self { id: ColumnId(stored.id), name: stored.name, ty, role, indexes: Stored::from_v1(stored.indexes)? })
    }
}

impl Stored for IndexKind {
    type V1 = v1::IndexKind;

    fn to_v1(&self) -> Self::V1 {
        match *self {
            Self::Set { max_values } => v1::IndexKind::Set { max_values },
            Self::Bloom { false_positive_rate } => v1::IndexKind::Bloom { false_positive_rate },
            Self::Token => v1::IndexKind::Token,
            Self::Automatic => v1::IndexKind::Automatic,
        }
    }

    fn from_v1(stored: Self::V1) -> Result<Self, Damage> {
        Ok(match stored {
            v1::IndexKind::Set { max_values } => Self::Set { max_values },
            v1::IndexKind::Bloom { false_positive_rate } => Self::Bloom { false_positive_rate },
            v1::IndexKind::Token => Self::Token,
            v1::IndexKind::Automatic => Self::Automatic,
        })
    }
}
