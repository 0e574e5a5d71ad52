//! ClickHouse's formats, in which HTTP and the client write a result and read the rows of an INSERT.

mod input;
mod options;
mod output;

use grainlog_types::{Error, ErrorCode, Result};

pub use self::input::{InputBlock, read_rows, read_rows_with_keys};
pub use self::options::FormatOptions;
pub use self::output::{ResultWriter, Sharing, Statistics, printable, printable_json};

/// One of the formats that `FORMAT` can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    name: &'static str,
    family: FormatFamily,
    header: Header,
}

/// Formats that differ only in their name and their header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum FormatFamily {
    TabSeparated,
    TabSeparatedRaw,
    Csv,
    /// `name=value` for each column, with tabs between them.
    Tskv,
    /// One object, with the rows in its member `data`.
    Json(JsonRow),
    JsonLines(JsonRow),
    RowBinary,
    /// A byte before each value says whether the row leaves it out. It is only read.
    RowBinaryWithDefaults,
    Native,
    ArrowFile,
    ArrowStream,
    Parquet,
    Values,
    Null,
    Table(TableStyle),
    Vertical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TableStyle {
    /// Grainlog's own, with nothing but the values.
    Bare,
    /// ClickHouse's two, with row numbers and notes: one has a rule between rows, and one has the names in its frame.
    Ruled,
    Compact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum JsonRow {
    Object,
    Array,
    /// As these two, with each value's text as a string.
    ObjectOfStrings,
    ArrayOfStrings,
    /// An object, kept as its text. It is only read.
    Text,
}

impl JsonRow {
    fn is_array(self) -> bool {
        matches!(self, Self::Array | Self::ArrayOfStrings)
    }

    fn has_strings(self) -> bool {
        matches!(self, Self::ObjectOfStrings | Self::ArrayOfStrings)
    }
}

/// The rows that come before the data. Its number is how many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Header {
    None = 0,
    Names = 1,
    NamesAndTypes = 2,
}

/// In the order of the names in [`FORMATS`].
const HEADERS: [Header; 3] = [Header::None, Header::Names, Header::NamesAndTypes];

macro_rules! with_headers {
    ($name:literal) => {
        &[$name, concat!($name, "WithNames"), concat!($name, "WithNamesAndTypes")]
    };
}

const FORMATS: [(&[&str], FormatFamily); 31] = [
    (with_headers!("TabSeparated"), FormatFamily::TabSeparated),
    (with_headers!("TSV"), FormatFamily::TabSeparated),
    (with_headers!("TabSeparatedRaw"), FormatFamily::TabSeparatedRaw),
    (with_headers!("TSVRaw"), FormatFamily::TabSeparatedRaw),
    (with_headers!("CSV"), FormatFamily::Csv),
    (&["TSKV"], FormatFamily::Tskv),
    (&["JSON"], FormatFamily::Json(JsonRow::Object)),
    (&["JSONCompact"], FormatFamily::Json(JsonRow::Array)),
    (&["JSONEachRow"], FormatFamily::JsonLines(JsonRow::Object)),
    (&["JSONLines"], FormatFamily::JsonLines(JsonRow::Object)),
    (&["NDJSON"], FormatFamily::JsonLines(JsonRow::Object)),
    (&["JSONAsObject"], FormatFamily::JsonLines(JsonRow::Text)),
    (&["JSONAsString"], FormatFamily::JsonLines(JsonRow::Text)),
    (with_headers!("JSONCompactEachRow"), FormatFamily::JsonLines(JsonRow::Array)),
    (&["JSONStrings"], FormatFamily::Json(JsonRow::ObjectOfStrings)),
    (&["JSONCompactStrings"], FormatFamily::Json(JsonRow::ArrayOfStrings)),
    (&["JSONStringsEachRow"], FormatFamily::JsonLines(JsonRow::ObjectOfStrings)),
    (with_headers!("JSONCompactStringsEachRow"), FormatFamily::JsonLines(JsonRow::ArrayOfStrings)),
    (with_headers!("RowBinary"), FormatFamily::RowBinary),
    (&["RowBinaryWithDefaults"], FormatFamily::RowBinaryWithDefaults),
    (&["JSONL"], FormatFamily::JsonLines(JsonRow::Object)),
    (&["Native"], FormatFamily::Native),
    (&["Arrow"], FormatFamily::ArrowFile),
    (&["ArrowStream"], FormatFamily::ArrowStream),
    (&["Parquet"], FormatFamily::Parquet),
    (&["Values"], FormatFamily::Values),
    (&["Null"], FormatFamily::Null),
    (&["Table"], FormatFamily::Table(TableStyle::Bare)),
    (&["Pretty"], FormatFamily::Table(TableStyle::Ruled)),
    (&["PrettyCompact"], FormatFamily::Table(TableStyle::Compact)),
    (&["Vertical"], FormatFamily::Vertical),
];

impl Format {
    /// What HTTP writes unless it is asked for another.
    pub const TAB_SEPARATED: Self = Self::plain("TabSeparated", FormatFamily::TabSeparated);
    /// Blocks, as on a native connection.
    pub const NATIVE: Self = Self::plain("Native", FormatFamily::Native);
    /// Rows as after `INSERT … VALUES`.
    pub const VALUES: Self = Self::plain("Values", FormatFamily::Values);
    /// Writes nothing.
    pub const NULL: Self = Self::plain("Null", FormatFamily::Null);
    /// An aligned table, which is what a terminal gets.
    pub const TABLE: Self = Self::plain("Table", FormatFamily::Table(TableStyle::Bare));
    /// A line for each value.
    pub const VERTICAL: Self = Self::plain("Vertical", FormatFamily::Vertical);

    const fn plain(name: &'static str, family: FormatFamily) -> Self {
        Self { name, family, header: Header::None }
    }

    fn all() -> impl Iterator<Item = Self> {
        let variants = |(names, family): (&'static [&'static str], FormatFamily)| {
            names.iter().zip(HEADERS).map(move |(name, header)| Self { name, family, header })
        };
        FORMATS.into_iter().flat_map(variants)
    }

    /// The format of this name, in any letter case.
    pub fn named(name: &str) -> Result<Self> {
        Self::all().find(|format| format.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names = FORMATS.map(|(names, _)| names[0]).join(", ");
            let message = format!("Unknown or unsupported format `{name}`. There are: {names}, and WithNames forms");
            Error::new(ErrorCode::UnknownFormat, message)
        })
    }

    /// The name of each format, and its aliases.
    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::all().map(Self::name)
    }

    /// The name by which it was asked for, in ClickHouse's letter case.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Whether it may write a value once for many rows, so that the size of an input says little of that of its rows.
    pub fn has_dictionaries(self) -> bool {
        matches!(
            self.family,
            FormatFamily::Native | FormatFamily::ArrowFile | FormatFamily::ArrowStream | FormatFamily::Parquet
        )
    }

    /// Whether its output is JSON: one document, or a value on each line.
    pub fn is_json(self) -> bool {
        matches!(self.family, FormatFamily::Json(_) | FormatFamily::JsonLines(_))
    }

    /// For the `Content-Type` of an HTTP reply.
    pub fn content_type(self) -> &'static str {
        match self.family {
            FormatFamily::TabSeparated | FormatFamily::TabSeparatedRaw | FormatFamily::Tskv => {
                "text/tab-separated-values; charset=UTF-8"
            }
            FormatFamily::Csv => "text/csv; charset=UTF-8",
            FormatFamily::Json(_) => "application/json; charset=UTF-8",
            FormatFamily::JsonLines(_) => "application/x-ndjson; charset=UTF-8",
            FormatFamily::RowBinary
            | FormatFamily::RowBinaryWithDefaults
            | FormatFamily::Native
            | FormatFamily::ArrowFile
            | FormatFamily::ArrowStream
            | FormatFamily::Parquet => "application/octet-stream",
            FormatFamily::Values | FormatFamily::Null | FormatFamily::Table(_) | FormatFamily::Vertical => {
                "text/plain; charset=UTF-8"
            }
        }
    }
}
