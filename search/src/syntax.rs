//! How terms combine: NOT, then AND, then OR. Terms side by side must all match.
//!
//! tantivy's parser reads each value, but does not join them. It joins for ranking, so that `a AND b c AND d` comes
//! out as `(a AND b) OR (c AND d)`, and its tree keeps no places for errors to point at.

use std::iter::Peekable;
use std::vec::IntoIter;

use crate::error::{SearchError, Span};
use crate::scanner::{Token, TokenKind, scan};

pub(crate) const MAX_QUERY_BYTES: usize = 16 << 10;
/// Well within what SQL allows the condition.
const MAX_DEPTH: usize = 32;

pub(crate) enum Node<'a> {
    Term { field: Option<Span<'a>>, value: Span<'a> },
    All(Vec<Node<'a>>),
    Any(Vec<Node<'a>>),
    Not(Box<Node<'a>>),
}

/// `is_field` is as for [`scan`].
pub(crate) fn parse<'a>(query: &'a str, is_field: &dyn Fn(Span<'_>) -> bool) -> Result<Node<'a>, SearchError> {
    if query.len() > MAX_QUERY_BYTES {
        let excess = Span { query, start: query.floor_char_boundary(MAX_QUERY_BYTES), end: query.len() };
        return Err(excess.error(format!("A search may hold at most {} KiB", MAX_QUERY_BYTES >> 10)));
    }
    let mut parser = Parser { tokens: scan(query, is_field)?.into_iter().peekable() };
    if parser.tokens.peek().is_none() {
        return Ok(Node::All(Vec::new()));
    }
    let node = parser.alternatives(Scope { field: None, depth: 0 }, Span { query, start: 0, end: 0 })?;
    match parser.tokens.next() {
        Some(Token { span, .. }) => Err(span.error("This bracket closes nothing")),
        None => Ok(node),
    }
}

#[derive(Clone, Copy)]
struct Scope<'a> {
    /// Within `field:(…)`.
    field: Option<Span<'a>>,
    depth: usize,
}

struct Parser<'a> {
    tokens: Peekable<IntoIter<Token<'a>>>,
}

/// In each rule, `after` is the token that came before. If nothing follows that token, the error points at it.
impl<'a> Parser<'a> {
    fn take(&mut self, kind: TokenKind) -> Option<Span<'a>> {
        self.tokens.next_if(|token| token.kind == kind).map(|token| token.span)
    }

    fn alternatives(&mut self, scope: Scope<'a>, after: Span<'a>) -> Result<Node<'a>, SearchError> {
        let mut members = vec![self.requirements(scope, after)?];
        while let Some(or) = self.take(TokenKind::Or) {
            members.push(self.requirements(scope, or)?);
        }
        Ok(Node::Any(members))
    }

    fn requirements(&mut self, scope: Scope<'a>, after: Span<'a>) -> Result<Node<'a>, SearchError> {
        let mut members = vec![self.operand(scope, after)?];
        while self.tokens.peek().is_some_and(|next| !matches!(next.kind, TokenKind::Or | TokenKind::Close)) {
            let after = self.take(TokenKind::And).unwrap_or(after);
            members.push(self.operand(scope, after)?);
        }
        Ok(Node::All(members))
    }

    fn operand(&mut self, scope: Scope<'a>, after: Span<'a>) -> Result<Node<'a>, SearchError> {
        let unfinished = || after.error(format!("Something to search for must follow `{}`", after.text()));
        let Token { kind, span } = self.tokens.next().ok_or_else(unfinished)?;
        if scope.depth > MAX_DEPTH {
            return Err(span.error(format!("A search may nest at most {MAX_DEPTH} levels deep")));
        }
        let deeper = Scope { depth: scope.depth + 1, ..scope };
        match kind {
            TokenKind::Value => Ok(Node::Term { field: scope.field, value: span }),
            TokenKind::Field => self.operand(Scope { field: Some(Span { end: span.end - 1, ..span }), ..scope }, span),
            TokenKind::Not => Ok(Node::Not(Box::new(self.operand(deeper, span)?))),
            TokenKind::Open => {
                let inner = self.alternatives(deeper, span)?;
                self.take(TokenKind::Close).map(|_| inner).ok_or_else(|| span.error("This bracket is never closed"))
            }
            TokenKind::Close if after.text().is_empty() => Err(span.error("This bracket closes nothing")),
            TokenKind::Close => Err(unfinished()),
            TokenKind::And | TokenKind::Or => Err(span.error(format!("`{}` needs a term on each side", span.text()))),
        }
    }
}
