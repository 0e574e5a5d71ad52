//! What the server and the sessions put in the audit log, and how it reaches the writer from any node.

use grainlog_types::Result;
use grainlog_types::lexer::{TokenKind, tokens_and_blanks};

use crate::forwarded::Request;
use crate::{AuditEvent, Database, Errand};

impl Database {
    /// Notes a login or a failure, without waiting. Its repeats in the next ten minutes share one row.
    pub fn audit_attempt(&self, event: AuditEvent) {
        self.writer.audit_log.push_repeatable(event);
    }

    /// Notes a change, without waiting.
    pub fn audit_change(&self, event: AuditEvent) {
        self.writer.audit_log.push(event);
    }

    /// Returns once what has been noted is durable. After a failure it still waits in memory.
    pub fn store_audit_log(&self, with_all_repeats: bool) -> Result<()> {
        let log = &self.writer.audit_log;
        log.drain(with_all_repeats, |rows| match self.link_to_writer(Errand::Statement)? {
            Some(mut writer) => Request::Audit(rows.to_vec()).send(&mut writer).map(drop),
            None => log.append(rows),
        })
    }
}

/// A statement with `?` for each value. What a DELETE or an UPDATE names is often just what was to be erased.
pub(crate) fn without_values(sql: &str) -> String {
    let pieces = tokens_and_blanks(sql).map(|token| match token.kind {
        // Text is often put in double quotes by mistake.
        TokenKind::QuotedName if token.text.starts_with('"') => "?",
        TokenKind::Word | TokenKind::QuotedName | TokenKind::Symbol | TokenKind::Space => token.text,
        TokenKind::Comment | TokenKind::End => " ",
        TokenKind::String | TokenKind::Number | TokenKind::Unclosed(_) | TokenKind::Invalid(_) => "?",
    });
    pieces.collect()
}
