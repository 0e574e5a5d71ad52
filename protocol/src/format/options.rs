//! What changes how a format is written or read.

use grainlog_types::text::TimeStyle;

use crate::Revision;

/// The settings that formats obey, and what is known of the reader.
#[derive(Clone, Copy, Debug)]
pub struct FormatOptions {
    /// A table wraps its text columns to fit this many terminal cells.
    pub width: Option<usize>,
    /// Native is written as within a connection of this revision.
    pub revision: Option<Revision>,
    /// Vertical leaves out the values that are NULL, as Table always does when it turns vertical.
    pub hides_nulls: bool,
    pub(super) has_errors_in_json: bool,
    pub(super) csv_delimiter: u8,
    pub(super) times: TimeStyle,
    pub(super) quotes_64_bit_integers: bool,
    pub(super) quotes_denormals: bool,
    /// Whether a String goes out as text, and not as binary.
    pub(super) arrow_has_text: bool,
    pub(super) parquet_has_text: bool,
    /// Whether a JSON column is text in Native, in RowBinary that is written, and in RowBinary that is read.
    pub(super) native_has_json_text: bool,
    pub(super) writes_json_text: bool,
    pub(super) reads_json_text: bool,
    pub(super) skips_unknown_fields: bool,
    pub(super) uses_header: bool,
    /// Whether `{"a": {"b": 1}}` fills a column named `a.b`.
    pub(super) imports_nested_json: bool,
}

impl Default for FormatOptions {
    fn default() -> Self {
        Self::from_settings(|_| None)
    }
}

impl FormatOptions {
    /// The setting by which an HTTP reply in a JSON format has its error in that format too.
    pub const ERRORS_IN_JSON: &str = "http_write_exception_in_output_format";

    /// `setting` gives a setting's value by its name, or `None` for its default. A switch is `0` or `1`.
    pub fn from_settings<'a>(setting: impl Fn(&str) -> Option<&'a str>) -> Self {
        let switch = |name, default| setting(name).map_or(default, |value| value == "1");
        Self {
            width: None,
            revision: None,
            hides_nulls: false,
            has_errors_in_json: switch(Self::ERRORS_IN_JSON, true),
            csv_delimiter: setting("format_csv_delimiter").and_then(|text| text.bytes().next()).unwrap_or(b','),
            times: match setting("date_time_output_format") {
                Some("iso") => TimeStyle::Iso,
                Some("unix_timestamp") => TimeStyle::Unix,
                _ => TimeStyle::Simple,
            },
            quotes_64_bit_integers: switch("output_format_json_quote_64bit_integers", false),
            quotes_denormals: switch("output_format_json_quote_denormals", false),
            arrow_has_text: switch("output_format_arrow_string_as_string", true),
            parquet_has_text: switch("output_format_parquet_string_as_string", true),
            native_has_json_text: switch("output_format_native_write_json_as_string", false),
            writes_json_text: switch("output_format_binary_write_json_as_string", false),
            reads_json_text: switch("input_format_binary_read_json_as_string", false),
            skips_unknown_fields: switch("input_format_skip_unknown_fields", true),
            uses_header: switch("input_format_with_names_use_header", true),
            imports_nested_json: switch("input_format_import_nested_json", false),
        }
    }
}
