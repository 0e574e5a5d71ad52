//! The error for a statement that ClickHouse has and we lack.

use grainlog_types::Error;
use grainlog_types::lexer::TokenKind;

use super::parser::Parser;
use crate::error::not_implemented;

/// These words alone name a statement.
const OPENINGS: &[&str] = &[
    "ATTACH", "BACKUP", "BEGIN", "CHECK", "COMMIT", "DETACH", "GRANT", "MOVE", "RESTORE", "REVOKE", "ROLLBACK",
    "UNDROP", "WATCH",
];

/// These need the next word too.
const VERBS: &[&str] = &["ALTER", "CREATE", "DROP", "EXCHANGE", "KILL", "RENAME", "REPLACE", "SHOW", "SYSTEM"];

/// The words with which a statement's name may go on. Any other is the name of a table or the like.
const FURTHER_WORDS: &str = "ALL ASYNC CACHE CACHES CLEANUP COLLECTION COLUMNS COMPILED CONDITION CONFIG DATABASE \
    DICTIONARIES DICTIONARY DISTRIBUTED DNS EXPRESSION FAILPOINT FETCHES FILESYSTEM FUNCTION FUNCTIONS INDEX INSERT KEY \
    LIVE MARK MARKS MASKING MATERIALIZED MERGES MOVES NAMED PARTS POLICIES POLICY PRIMARY PROCESSLIST PROFILE PROFILES \
    QUERY QUEUE QUEUES QUOTA REPLACE REPLICA REPLICAS REPLICATED REPLICATION ROLE ROLES ROW SCHEMA SENDS SETTINGS TABLE \
    TABLES TEMPORARY TTL UNCOMPRESSED UNIQUE USER USERS VIEW VIEWS WINDOW";

impl Parser<'_> {
    /// `None` if no statement of ClickHouse's starts here.
    pub(super) fn unknown_statement(&mut self) -> Option<Error> {
        let is_verb = self.token.is_any(VERBS) && self.peek().kind == TokenKind::Word;
        if !is_verb && !self.token.is_any(OPENINGS) {
            return None;
        }
        let mut words = vec![self.advance().text];
        if is_verb {
            words.push(self.advance().text);
        }
        while FURTHER_WORDS.split_whitespace().any(|word| self.token.is(word)) {
            words.push(self.advance().text);
        }
        Some(not_implemented(words.join(" ").to_uppercase()))
    }
}
