//! ClickHouse's formats, in which HTTP and the client write a result and read the rows of an INSERT.

mod input;
mod options;
mod output;

use grainlog_types::{Error, ErrorCode, Result};

pub use self::input::{InputBlock, read_rows};
pub use self::options::FormatOptions;
pub use self::output::{ResultWriter, Statistics, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    name: &'static str,
    kind: Kind,
    header: Header,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    TabSeparated,
    TabSeparatedRaw,
    Csv,
    /// One object, with the rows in its member `data`.
    Json(JsonRow),
    JsonLines(JsonRow),
    RowBinary,
    Native,
    ArrowFile,
    ArrowStream,
    Parquet,
    Values,
    Null,
    Table(Look),
    Vertical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Look {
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
    /// An object, kept as its text. It is only read.
    Text,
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

const FORMATS: [(&[&str], Kind); 23] = [
    (with_headers!("TabSeparated"), Kind::TabSeparated),
    (with_headers!("TSV"), Kind::TabSeparated),
    (with_headers!("TabSeparatedRaw"), Kind::TabSeparatedRaw),
    (with_headers!("TSVRaw"), Kind::TabSeparatedRaw),
    (with_headers!("CSV"), Kind::Csv),
    (&["JSON"], Kind::Json(JsonRow::Object)),
    (&["JSONCompact"], Kind::Json(JsonRow::Array)),
    (&["JSONEachRow"], Kind::JsonLines(JsonRow::Object)),
    (&["JSONLines"], Kind::JsonLines(JsonRow::Object)),
    (&["NDJSON"], Kind::JsonLines(JsonRow::Object)),
    (&["JSONAsString"], Kind::JsonLines(JsonRow::Text)),
    (with_headers!("JSONCompactEachRow"), Kind::JsonLines(JsonRow::Array)),
    (with_headers!("RowBinary"), Kind::RowBinary),
    (&["Native"], Kind::Native),
    (&["Arrow"], Kind::ArrowFile),
    (&["ArrowStream"], Kind::ArrowStream),
    (&["Parquet"], Kind::Parquet),
    (&["Values"], Kind::Values),
    (&["Null"], Kind::Null),
    (&["Table"], Kind::Table(Look::Bare)),
    (&["Pretty"], Kind::Table(Look::Ruled)),
    (&["PrettyCompact"], Kind::Table(Look::Compact)),
    (&["Vertical"], Kind::Vertical),
];

impl Format {
    pub const TAB_SEPARATED: Self = Self::plain("TabSeparated", Kind::TabSeparated);
    pub const NATIVE: Self = Self::plain("Native", Kind::Native);
    pub const VALUES: Self = Self::plain("Values", Kind::Values);
    pub const NULL: Self = Self::plain("Null", Kind::Null);
    pub const TABLE: Self = Self::plain("Table", Kind::Table(Look::Bare));
    pub const VERTICAL: Self = Self::plain("Vertical", Kind::Vertical);

    const fn plain(name: &'static str, kind: Kind) -> Self {
        Self { name, kind, header: Header::None }
    }

    fn all() -> impl Iterator<Item = Self> {
        let family = |(names, kind): (&'static [&'static str], Kind)| {
            names.iter().zip(HEADERS).map(move |(name, header)| Self { name, kind, header })
        };
        FORMATS.into_iter().flat_map(family)
    }

    /// The format of this name, in any letter case.
    pub fn named(name: &str) -> Result<Self> {
        Self::all().find(|format| format.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names = FORMATS.map(|(names, _)| names[0]).join(", ");
            let message = format!("Unknown or unsupported format `{name}`. There are: {names}, and WithNames forms");
            Error::new(ErrorCode::UnknownFormat, message)
        })
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::all().map(Self::name)
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    /// Whether it may write a value once for many rows, so that the size of an input says little of that of its rows.
    pub fn has_dictionaries(self) -> bool {
        matches!(self.kind, Kind::Native | Kind::ArrowFile | Kind::ArrowStream | Kind::Parquet)
    }

    pub fn content_type(self) -> &'static str {
        match self.kind {
            Kind::TabSeparated | Kind::TabSeparatedRaw => "text/tab-separated-values; charset=UTF-8",
            Kind::Csv => "text/csv; charset=UTF-8",
            Kind::Json(_) => "application/json; charset=UTF-8",
            Kind::JsonLines(_) => "application/x-ndjson; charset=UTF-8",
            Kind::RowBinary | Kind::Native | Kind::ArrowFile | Kind::ArrowStream | Kind::Parquet => {
                "application/octet-stream"
            }
            Kind::Values | Kind::Null | Kind::Table(_) | Kind::Vertical => "text/plain; charset=UTF-8",
        }
    }
}
