//! Writing SQL, so that names and text stay names and text.

use grainlog_types::lexer::quote_string;

/// A LIKE pattern, in quotes, that has a wildcard between each piece and the next.
pub(crate) fn like_pattern(pieces: &[impl AsRef<str>]) -> String {
    let literal = |piece: &str| piece.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
    quote_string(&pieces.iter().map(|piece| literal(piece.as_ref())).collect::<Vec<_>>().join("%"))
}

/// A condition, kept as a tree so that it is written with only the brackets that it needs.
pub(crate) enum Sql {
    ColumnTest(String),
    All(Vec<Sql>),
    Any(Vec<Sql>),
    Not(Box<Sql>),
}

impl Sql {
    /// As a member of an AND.
    pub(crate) fn write(&self) -> String {
        let each = |members: &[Self]| members.iter().map(Self::write).collect::<Vec<_>>();
        match self {
            Self::ColumnTest(test) => test.clone(),
            Self::All(members) if members.is_empty() => "true".to_owned(),
            Self::Any(members) if members.is_empty() => "false".to_owned(),
            Self::Any(members) if members.len() > 1 => format!("({})", each(members).join(" OR ")),
            Self::All(members) | Self::Any(members) => each(members).join(" AND "),
            Self::Not(inner) => format!("NOT ({})", inner.write()),
        }
    }
}
