//! What a term asks of its field, as tantivy's grammar reads it.

use std::ops::Bound;

use tantivy_query_grammar::{Delimiter, UserInputAst, UserInputBound, UserInputLeaf, parse_query};

use crate::error::{SearchError, Span};
use crate::scanner::quoted_length;

pub(crate) enum Value {
    /// `*`
    Present,
    Text(Text),
    /// `IN [a b]`
    Set(Vec<String>),
    Range(Bound<String>, Bound<String>),
    Regex(String),
}

pub(crate) struct Text {
    /// A wildcard stands between each piece and the next.
    pub(crate) pieces: Vec<String>,
    pub(crate) is_quoted: bool,
    /// `="…"`: it is all of the field's value, even where the field is searched for words.
    pub(crate) is_entire: bool,
}

impl Text {
    pub(crate) fn quoted(text: &str) -> Self {
        Self { pieces: vec![text.to_owned()], is_quoted: true, is_entire: false }
    }

    fn word(word: &str) -> Self {
        Self { pieces: word.split('*').map(str::to_owned).collect(), is_quoted: false, is_entire: false }
    }

    /// `None` if it has a wildcard.
    pub(crate) fn whole(&self) -> Option<&str> {
        if let [whole] = &self.pieces[..] { Some(whole) } else { None }
    }
}

impl Value {
    pub(crate) fn has_bounds(&self) -> bool {
        matches!(self, Self::Range(lower, upper) if (lower, upper) != (&Bound::Unbounded, &Bound::Unbounded))
    }

    /// Whether a field that holds empty text could match.
    pub(crate) fn may_be_empty(&self) -> bool {
        match self {
            Self::Present => false,
            Self::Text(text) => text.pieces.iter().all(String::is_empty),
            Self::Set(members) => members.iter().any(String::is_empty),
            Self::Range(Bound::Included(limit) | Bound::Excluded(limit), _) => limit.is_empty(),
            Self::Range(..) | Self::Regex(_) => true,
        }
    }

    pub(crate) fn parse(span: Span<'_>, has_field: bool) -> Result<Self, SearchError> {
        let written = span.text();
        if has_field && written.starts_with("=\"") {
            return match Self::parse(Span { start: span.start + 1, ..span }, has_field)? {
                Self::Text(text) => Ok(Self::Text(Text { is_entire: true, ..text })),
                other => Ok(other),
            };
        }
        let is_quoted = written.starts_with(['"', '\'']);
        let is_list = has_field && (written.starts_with(['[', '{', '<', '>']) || is_set(written));
        // Behind a field, `-5` is a number and not an exclusion.
        match parse_query(&format!("field:{written}")).ok().and_then(only_leaf) {
            Some(UserInputLeaf::Exists { .. }) => Ok(Self::Present),
            Some(UserInputLeaf::Literal(literal)) if literal.slop > 0 => {
                Err(span.error("A phrase takes no slop. Leave out the quotes to find its words in any order"))
            }
            Some(UserInputLeaf::Literal(literal)) if literal.delimiter != Delimiter::None => {
                let mut text = Text::quoted(&literal.phrase);
                text.pieces.extend(literal.prefix.then(String::new));
                Ok(Self::Text(text))
            }
            Some(UserInputLeaf::Literal(literal)) if !is_list && !literal.prefix => {
                Ok(Self::Text(Text::word(&literal.phrase)))
            }
            Some(UserInputLeaf::Regex { pattern, .. }) => Ok(Self::Regex(pattern)),
            Some(UserInputLeaf::Set { elements, .. }) => Ok(Self::Set(elements)),
            Some(UserInputLeaf::Range { lower, upper, .. }) if is_list => Ok(Self::Range(bound(lower), bound(upper))),
            // Pasted text, as in `cannot open 'a b', retrying`.
            _ if is_quoted && !has_field && after_quote(written).starts_with([',', '.', ';', ':', '=', ']', '}']) => {
                Ok(Self::Text(Text::quoted(written)))
            }
            _ if is_quoted => Err(span.error("A space must follow the closing quote")),
            _ if is_list => Err(span.error(
                "Write a range as >=5 or [1 TO 5], and a set as IN [a b]. To search for this text, put it in quotes",
            )),
            // The grammar reserves the punctuation in `don't`, `items[0]` and `10:15:00`, but they have one meaning.
            _ => Ok(Self::Text(Text::word(written))),
        }
    }
}

fn after_quote(written: &str) -> &str {
    quoted_length(written).map_or("", |length| &written[length..])
}

fn is_set(written: &str) -> bool {
    written.strip_prefix("IN").is_some_and(|rest| rest.trim_start().starts_with('['))
}

fn only_leaf(tree: UserInputAst) -> Option<UserInputLeaf> {
    if let UserInputAst::Leaf(leaf) = tree { Some(*leaf) } else { None }
}

fn bound(bound: UserInputBound) -> Bound<String> {
    match bound {
        UserInputBound::Inclusive(value) => Bound::Included(value),
        UserInputBound::Exclusive(value) => Bound::Excluded(value),
        UserInputBound::Unbounded => Bound::Unbounded,
    }
}
