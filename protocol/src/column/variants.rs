//! The numbers by which ClickHouse tells how a JSON or a Dynamic column is laid out.
//!
//! | column | prefix | data |
//! | --- | --- | --- |
//! | JSON as text | u64 [`JSON_TEXT`] | a String column |
//! | JSON by paths | u64 [`JSON_PATHS`]; varint count and names of the paths that have columns; the prefixes of the typed paths, and of those | each typed path; each of those as Dynamic; the rest as a Map from path to a value with its type |
//! | Dynamic | u64 [`DYNAMIC`]; varint count and names of its types; u64 0; the types' prefixes | for each row a byte, which is its type's place among the sorted names; then each type's values |
//!
//! The older version of both has one more varint before the count. [`SHARED`] is always among a Dynamic's types, though
//! it is never listed. Its values are strings, each a value with its type: a [tag](TAGS), and then the value as in RowBinary.

pub(super) const OLD_JSON_PATHS: u64 = 0;
pub(super) const JSON_TEXT: u64 = 1;
pub(super) const JSON_PATHS: u64 = 2;
pub(super) const OLD_DYNAMIC: u64 = 1;
pub(super) const DYNAMIC: u64 = 2;

pub(super) const SHARED: &str = "SharedVariant";
/// In place of a type, for a row that is NULL.
pub(super) const NULL: u8 = 255;

/// The byte that stands for each family of types. Any arguments follow it.
pub(super) const TAGS: [(u8, &str); 34] = [
    (0x00, "Nothing"),
    (0x01, "UInt8"),
    (0x02, "UInt16"),
    (0x03, "UInt32"),
    (0x04, "UInt64"),
    (0x07, "Int8"),
    (0x08, "Int16"),
    (0x09, "Int32"),
    (0x0A, "Int64"),
    (0x0D, "Float32"),
    (0x0E, "Float64"),
    (0x0F, "Date"),
    (0x10, "Date32"),
    (0x11, "DateTime"),
    (0x12, "DateTime(zone)"),
    (0x13, "DateTime64"),
    (0x14, "DateTime64(zone)"),
    (0x15, "String"),
    (0x16, "FixedString"),
    (0x19, "Decimal"),
    (0x1A, "Decimal"),
    (0x1B, "Decimal"),
    (0x1D, "UUID"),
    (0x1E, "Array"),
    (0x1F, "Tuple"),
    (0x20, "Tuple(names)"),
    (0x23, "Nullable"),
    (0x26, "LowCardinality"),
    (0x27, "Map"),
    (0x28, "IPv4"),
    (0x29, "IPv6"),
    (0x2B, "Dynamic"),
    (0x2D, "Bool"),
    (0x30, "JSON"),
];
