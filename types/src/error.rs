//! Errors as a client sees them: one of ClickHouse's codes, and a message that names the cause.

use std::fmt;

use arrow::error::ArrowError;

/// A result whose error can be sent to a client.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `Display` gives ClickHouse's form: `Code: 60. DB::Exception: … (UNKNOWN_TABLE)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// What a program acts on.
    pub code: ErrorCode,
    /// What a person reads. It names the file, column or value at fault.
    pub message: String,
}

impl Error {
    /// An error with this code and message.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.message.trim_end_matches('.');
        write!(f, "Code: {}. DB::Exception: {message}. ({})", self.code.number(), self.code.name())
    }
}

impl std::error::Error for Error {}

/// Types are checked before any kernel runs, so a kernel that still fails shows a bug of ours.
impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::new(ErrorCode::LogicalError, error.to_string())
    }
}

macro_rules! error_codes {
    ($($variant:ident = $number:literal, $name:literal, $status:literal;)*) => {
        /// Those of ClickHouse's error codes that Grainlog gives or acts on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ErrorCode {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl ErrorCode {
            /// `None` for one of ClickHouse's many other codes.
            pub fn from_number(number: i32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// ClickHouse's number for it, such as 60.
            pub fn number(self) -> i32 {
                match self {
                    $(Self::$variant => $number,)*
                }
            }

            /// ClickHouse's name for it, such as `UNKNOWN_TABLE`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Tells a shipper whether a retry can help: 400 is bad data, and 503 is overload.
            pub fn http_status(self) -> u16 {
                match self {
                    $(Self::$variant => $status,)*
                }
            }
        }
    };
}

error_codes! {
    CannotParseText = 6, "CANNOT_PARSE_TEXT", 400;
    ThereIsNoColumn = 8, "THERE_IS_NO_COLUMN", 500;
    DuplicateColumn = 15, "DUPLICATE_COLUMN", 400;
    NoSuchColumnInTable = 16, "NO_SUCH_COLUMN_IN_TABLE", 400;
    NumberOfColumnsDoesntMatch = 20, "NUMBER_OF_COLUMNS_DOESNT_MATCH", 500;
    CannotParseEscapeSequence = 25, "CANNOT_PARSE_ESCAPE_SEQUENCE", 400;
    CannotParseQuotedString = 26, "CANNOT_PARSE_QUOTED_STRING", 400;
    CannotParseInputAssertionFailed = 27, "CANNOT_PARSE_INPUT_ASSERTION_FAILED", 400;
    CannotReadAllData = 33, "CANNOT_READ_ALL_DATA", 400;
    BadArguments = 36, "BAD_ARGUMENTS", 400;
    CannotParseDate = 38, "CANNOT_PARSE_DATE", 400;
    ChecksumDoesntMatch = 40, "CHECKSUM_DOESNT_MATCH", 400;
    CannotParseDatetime = 41, "CANNOT_PARSE_DATETIME", 400;
    NumberOfArgumentsDoesntMatch = 42, "NUMBER_OF_ARGUMENTS_DOESNT_MATCH", 500;
    IllegalTypeOfArgument = 43, "ILLEGAL_TYPE_OF_ARGUMENT", 500;
    IllegalColumn = 44, "ILLEGAL_COLUMN", 500;
    UnknownFunction = 46, "UNKNOWN_FUNCTION", 404;
    UnknownIdentifier = 47, "UNKNOWN_IDENTIFIER", 404;
    NotImplemented = 48, "NOT_IMPLEMENTED", 501;
    LogicalError = 49, "LOGICAL_ERROR", 500;
    UnknownType = 50, "UNKNOWN_TYPE", 404;
    TypeMismatch = 53, "TYPE_MISMATCH", 400;
    UnknownStorage = 56, "UNKNOWN_STORAGE", 500;
    TableAlreadyExists = 57, "TABLE_ALREADY_EXISTS", 500;
    IllegalTypeOfColumnForFilter = 59, "ILLEGAL_TYPE_OF_COLUMN_FOR_FILTER", 500;
    UnknownTable = 60, "UNKNOWN_TABLE", 404;
    SyntaxError = 62, "SYNTAX_ERROR", 400;
    ArgumentOutOfBound = 69, "ARGUMENT_OUT_OF_BOUND", 500;
    CannotConvertType = 70, "CANNOT_CONVERT_TYPE", 500;
    CannotParseNumber = 72, "CANNOT_PARSE_NUMBER", 400;
    UnknownFormat = 73, "UNKNOWN_FORMAT", 404;
    IncorrectQuery = 80, "INCORRECT_QUERY", 500;
    UnknownDatabase = 81, "UNKNOWN_DATABASE", 404;
    DatabaseAlreadyExists = 82, "DATABASE_ALREADY_EXISTS", 500;
    UnknownCompressionMethod = 89, "UNKNOWN_COMPRESSION_METHOD", 400;
    UnknownPacketFromClient = 99, "UNKNOWN_PACKET_FROM_CLIENT", 400;
    UnknownPacketFromServer = 100, "UNKNOWN_PACKET_FROM_SERVER", 500;
    UnexpectedPacketFromClient = 101, "UNEXPECTED_PACKET_FROM_CLIENT", 400;
    UnexpectedPacketFromServer = 102, "UNEXPECTED_PACKET_FROM_SERVER", 500;
    UnknownSetting = 115, "UNKNOWN_SETTING", 404;
    IncorrectData = 117, "INCORRECT_DATA", 400;
    IncorrectResultOfScalarSubquery = 125, "INCORRECT_RESULT_OF_SCALAR_SUBQUERY", 500;
    TooLargeStringSize = 131, "TOO_LARGE_STRING_SIZE", 500;
    IllegalDivision = 153, "ILLEGAL_DIVISION", 500;
    TooManyRows = 158, "TOO_MANY_ROWS", 500;
    TimeoutExceeded = 159, "TIMEOUT_EXCEEDED", 408;
    TooSlow = 160, "TOO_SLOW", 500;
    Readonly = 164, "READONLY", 500;
    TooDeepAst = 167, "TOO_DEEP_AST", 500;
    TooBigAst = 168, "TOO_BIG_AST", 500;
    CyclicAliases = 174, "CYCLIC_ALIASES", 500;
    MultipleExpressionsForAlias = 179, "MULTIPLE_EXPRESSIONS_FOR_ALIAS", 500;
    IllegalFinal = 181, "ILLEGAL_FINAL", 500;
    IllegalAggregation = 184, "ILLEGAL_AGGREGATION", 500;
    SizesOfArraysDontMatch = 190, "SIZES_OF_ARRAYS_DONT_MATCH", 500;
    TooManySimultaneousQueries = 202, "TOO_MANY_SIMULTANEOUS_QUERIES", 503;
    AmbiguousIdentifier = 207, "AMBIGUOUS_IDENTIFIER", 500;
    SocketTimeout = 209, "SOCKET_TIMEOUT", 408;
    NetworkError = 210, "NETWORK_ERROR", 500;
    NotAnAggregate = 215, "NOT_AN_AGGREGATE", 500;
    Aborted = 236, "ABORTED", 500;
    MemoryLimitExceeded = 241, "MEMORY_LIMIT_EXCEEDED", 500;
    NotEnoughSpace = 243, "NOT_ENOUGH_SPACE", 503;
    CorruptedData = 246, "CORRUPTED_DATA", 500;
    InvalidPartitionValue = 248, "INVALID_PARTITION_VALUE", 400;
    TooManyParts = 252, "TOO_MANY_PARTS", 503;
    UnionAllResultStructuresMismatch = 258, "UNION_ALL_RESULT_STRUCTURES_MISMATCH", 500;
    CannotDecompress = 271, "CANNOT_DECOMPRESS", 400;
    AllConnectionTriesFailed = 279, "ALL_CONNECTION_TRIES_FAILED", 503;
    LimitExceeded = 290, "LIMIT_EXCEEDED", 400;
    TooManyBytes = 307, "TOO_MANY_BYTES", 413;
    ValueIsOutOfRangeOfDataType = 321, "VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE", 400;
    CannotInsertNullInOrdinaryColumn = 349, "CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN", 500;
    SessionNotFound = 372, "SESSION_NOT_FOUND", 404;
    SessionIsLocked = 373, "SESSION_IS_LOCKED", 500;
    CannotParseUuid = 376, "CANNOT_PARSE_UUID", 400;
    NoCommonType = 386, "NO_COMMON_TYPE", 500;
    QueryWasCancelled = 394, "QUERY_WAS_CANCELLED", 500;
    FunctionThrowIfValueIsNonZero = 395, "FUNCTION_THROW_IF_VALUE_IS_NON_ZERO", 500;
    TooManyRowsOrBytes = 396, "TOO_MANY_ROWS_OR_BYTES", 500;
    DecimalOverflow = 407, "DECIMAL_OVERFLOW", 500;
    SystemError = 425, "SYSTEM_ERROR", 500;
    CannotCompileRegexp = 427, "CANNOT_COMPILE_REGEXP", 400;
    UnknownQueryParameter = 456, "UNKNOWN_QUERY_PARAMETER", 500;
    CannotParseBool = 467, "CANNOT_PARSE_BOOL", 400;
    InvalidWithFillExpression = 475, "INVALID_WITH_FILL_EXPRESSION", 500;
    AccessDenied = 497, "ACCESS_DENIED", 403;
    S3Error = 499, "S3_ERROR", 503;
    AuthenticationFailed = 516, "AUTHENTICATION_FAILED", 403;
    ExpectedAllOrDistinct = 558, "EXPECTED_ALL_OR_DISTINCT", 500;
    CannotParseIpv4 = 675, "CANNOT_PARSE_IPV4", 400;
    CannotParseIpv6 = 676, "CANNOT_PARSE_IPV6", 400;
    UnknownElementOfEnum = 691, "UNKNOWN_ELEMENT_OF_ENUM", 400;
    UnknownException = 1002, "UNKNOWN_EXCEPTION", 500;
}
