//! The names of the types, and the other names that they go by.

use crate::ColumnType;

/// The types that take no arguments.
pub(super) const PLAIN_TYPES: &[(&str, ColumnType)] = &[
    ("Int8", ColumnType::Int8),
    ("Int16", ColumnType::Int16),
    ("Int32", ColumnType::Int32),
    ("Int64", ColumnType::Int64),
    ("UInt8", ColumnType::UInt8),
    ("UInt16", ColumnType::UInt16),
    ("UInt32", ColumnType::UInt32),
    ("UInt64", ColumnType::UInt64),
    ("Float32", ColumnType::Float32),
    ("Float64", ColumnType::Float64),
    ("Bool", ColumnType::Bool),
    ("String", ColumnType::String),
    ("Date", ColumnType::Date),
    ("Date32", ColumnType::Date32),
    ("UUID", ColumnType::Uuid),
    ("IPv4", ColumnType::Ipv4),
    ("IPv6", ColumnType::Ipv6),
    ("Dynamic", ColumnType::Dynamic),
    ("Nothing", ColumnType::Nothing),
];

const WITH_ARGUMENTS: &str = "Decimal Decimal32 Decimal64 Decimal128 DateTime DateTime32 DateTime64 FixedString \
    Enum Enum8 Enum16 Nullable LowCardinality Array Map Tuple JSON";

/// As in ClickHouse, these and every alias may be written in any letter case.
const IN_ANY_CASE: [&str; 4] = ["Bool", "Date", "Decimal", "JSON"];

/// Each family's names in standard SQL and in MySQL.
const ALIASES: &[(&str, &str)] = &[
    ("Int8", "TINYINT,TINYINT SIGNED,INT1,INT1 SIGNED,BYTE"),
    ("Int16", "SMALLINT,SMALLINT SIGNED"),
    ("Int32", "INT,INT SIGNED,INTEGER,INTEGER SIGNED,MEDIUMINT,MEDIUMINT SIGNED"),
    ("Int64", "BIGINT,BIGINT SIGNED,SIGNED"),
    ("UInt8", "TINYINT UNSIGNED,INT1 UNSIGNED"),
    ("UInt16", "SMALLINT UNSIGNED,YEAR"),
    ("UInt32", "INT UNSIGNED,INTEGER UNSIGNED,MEDIUMINT UNSIGNED"),
    ("UInt64", "BIGINT UNSIGNED,UNSIGNED,BIT,SET"),
    ("Float32", "FLOAT,REAL,SINGLE"),
    ("Float64", "DOUBLE,DOUBLE PRECISION"),
    ("Decimal", "DEC,NUMERIC,FIXED"),
    ("Bool", "boolean"),
    ("String", "TEXT,TINYTEXT,MEDIUMTEXT,LONGTEXT,BLOB,TINYBLOB,MEDIUMBLOB,LONGBLOB,CLOB,BYTEA,VARBINARY"),
    ("String", "CHAR,CHARACTER,NCHAR,VARCHAR,VARCHAR2,NVARCHAR,NATIONAL CHAR,NATIONAL CHARACTER"),
    ("String", "CHAR VARYING,CHARACTER VARYING,NCHAR VARYING,BINARY VARYING"),
    ("String", "NATIONAL CHAR VARYING,NATIONAL CHARACTER VARYING,NATIONAL CHARACTER LARGE OBJECT"),
    ("String", "CHAR LARGE OBJECT,CHARACTER LARGE OBJECT,NCHAR LARGE OBJECT,BINARY LARGE OBJECT"),
    ("FixedString", "BINARY"),
    ("DateTime", "TIMESTAMP"),
    ("IPv4", "INET4"),
    ("IPv6", "INET6"),
];

/// A name with which a type can start.
#[derive(Clone, Copy, Debug)]
pub struct TypeName {
    /// Without any arguments.
    pub name: &'static str,
    /// Whether it may be written in any letter case.
    pub is_case_insensitive: bool,
    /// The family that it is another name for.
    pub alias_of: Option<&'static str>,
}

/// Each family of types, and then each alias.
pub fn type_names() -> impl Iterator<Item = TypeName> {
    let families = PLAIN_TYPES.iter().map(|(name, _)| *name).chain(WITH_ARGUMENTS.split(' ')).map(|name| TypeName {
        name,
        is_case_insensitive: name == "Enum" || IN_ANY_CASE.iter().any(|start| name.starts_with(start)),
        alias_of: None,
    });
    families.chain(ALIASES.iter().flat_map(|(family, aliases)| {
        aliases.split(',').map(|name| TypeName { name, is_case_insensitive: true, alias_of: Some(family) })
    }))
}

/// The family that a name stands for.
pub(super) fn family_named(written: &str) -> Option<&'static str> {
    let is_it = |it: &TypeName| it.name == written || it.is_case_insensitive && it.name.eq_ignore_ascii_case(written);
    type_names().find(is_it).map(|it| it.alias_of.unwrap_or(it.name))
}
