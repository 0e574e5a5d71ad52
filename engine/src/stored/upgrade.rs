//! From the structures of format version 1 to those of version 2.

use grainlog_index::Damage;

use super::{FileForm, MALFORMED, deserialize, v1, v2};

impl FileForm for v2::Catalog {
    fn from_v1(body: &[u8]) -> Result<Self, Damage> {
        deserialize::<v1::Catalog>(body)
    }
}

impl FileForm for v2::Manifest {
    fn from_v1(body: &[u8]) -> Result<Self, Damage> {
        let v1::Manifest { schema, parts, first_wal, first_wal_seq, marks } = deserialize(body)?;
        let v1::TableSchema { columns, partition_by, order_by, granule_rows, ttl, definition, next_column } = schema;
        let declared = (0..).zip(columns.into_iter().map(column)).collect();
        let schema = v2::TableSchema { declared, partition_by, order_by, granule_rows, ttl, definition, next_column };
        let parts = parts.into_iter().map(|v1::ListedPart { id, rows, times }| v2::ListedPart {
            id,
            rows,
            times,
            listing: None,
        });
        Ok(Self {
            schema,
            key_files: v2::KeyFiles::default(),
            parts: parts.collect(),
            v1_domains: Vec::new(),
            first_wal,
            first_wal_seq,
            marks,
            row_policy: v2::RowPolicy::Keep,
        })
    }
}

fn column(v1::ColumnSchema { id, name, type_name, role, indexes }: v1::ColumnSchema) -> v2::ColumnSchema {
    let role = match role {
        v1::ColumnRole::Plain => v2::ColumnRole::Plain,
        v1::ColumnRole::Default(text) => v2::ColumnRole::Default(text),
        v1::ColumnRole::Materialized(text) => v2::ColumnRole::Materialized(text),
        v1::ColumnRole::Hidden(text) => v2::ColumnRole::Hidden(text),
    };
    v2::ColumnSchema { id, name, type_name, role, indexes }
}

impl FileForm for v2::Keys {
    fn from_v1(_: &[u8]) -> Result<Self, Damage> {
        Err(MALFORMED)
    }
}

impl FileForm for v2::Backup {
    fn from_v1(body: &[u8]) -> Result<Self, Damage> {
        let v1::Backup { taken_at, copied_bytes, catalog, tables } = deserialize(body)?;
        let tables = tables.into_iter().map(|v1::BackedUpTable { id, rows, manifest_file, files }| v2::BackedUpTable {
            id,
            rows,
            manifest_file,
            files: files.into_iter().map(backed_up_file).collect(),
        });
        Ok(Self { taken_at, copied_bytes, catalog, tables: tables.collect() })
    }
}

fn backed_up_file(v1::BackedUpFile { file, hash, len }: v1::BackedUpFile) -> v2::BackedUpFile {
    let file = match file {
        v1::TableFile::Wal(number) => v2::TableFile::Wal(number),
        v1::TableFile::Torn(number) => v2::TableFile::Torn(number),
        v1::TableFile::Part(id) => v2::TableFile::Part(id),
    };
    v2::BackedUpFile { file, hash, len }
}
