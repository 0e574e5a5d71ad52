//! What the line editor needs to know of SQL: when input is complete, its colours, and what Tab offers.

use std::borrow::Cow;
use std::cell::OnceCell;

use console::Style;
use grainlog_types::lexer::{TokenKind, tokens, tokens_and_blanks};
use rustyline::completion::Completer;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use super::ShellOptions;
use super::completion::{KEYWORDS, Names};
use crate::script::is_unfinished;

/// What the shell answers by itself. It needs no `;`.
pub(super) enum Command {
    Exit,
    Help,
}

impl Command {
    pub(super) fn parse(text: &str) -> Option<Self> {
        match text.trim().trim_end_matches(';').to_ascii_lowercase().as_str() {
            "exit" | "quit" | r"\q" => Some(Self::Exit),
            "help" | "?" | r"\?" | r"\h" => Some(Self::Help),
            _ => None,
        }
    }
}

pub(super) struct SqlHelper {
    options: ShellOptions,
    /// The statements that lead to the session's current database.
    state: Vec<String>,
    /// Fetched at the first Tab, so that the prompt never waits for them.
    names: OnceCell<Names>,
}

impl SqlHelper {
    pub(super) fn new(options: ShellOptions, state: Vec<String>) -> Self {
        Self { options, state, names: OnceCell::new() }
    }

    fn fetch_names(&self) -> Option<Names> {
        let mut client = self.options.connect().ok()?;
        self.state.iter().try_for_each(|sql| client.query(sql).map(drop)).ok()?;
        Names::fetch(&mut client).ok()
    }
}

impl Helper for SqlHelper {}

impl Completer for SqlHelper {
    type Candidate = String;

    fn complete(&self, text: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        // With the server away there are still the keywords.
        Ok(self.names.get_or_init(|| self.fetch_names().unwrap_or_default()).complete(text, cursor))
    }
}

impl Validator for SqlHelper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let waits = Command::parse(context.input()).is_none() && is_unfinished(context.input());
        Ok(if waits { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

/// Shown after the cursor, and never inserted.
pub(super) struct Reminder(&'static str);

impl Hint for Reminder {
    fn display(&self) -> &str {
        self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for SqlHelper {
    type Hint = Reminder;

    /// Says why Enter only began a new line.
    fn hint(&self, text: &str, cursor: usize, _: &Context<'_>) -> Option<Reminder> {
        (cursor == text.len() && text.ends_with('\n') && is_unfinished(text)).then(|| match tokens(text).last() {
            Some(token) if matches!(token.kind, TokenKind::Unclosed(_)) => {
                Reminder("a quote or a comment is still open")
            }
            _ => Reminder("go on, or end with ;"),
        })
    }
}

impl Highlighter for SqlHelper {
    fn highlight<'l>(&self, text: &'l str, _cursor: usize) -> Cow<'l, str> {
        let coloured = tokens_and_blanks(text).map(|token| {
            let style = match token.kind {
                TokenKind::Word if token.is_any(KEYWORDS) => Style::new().bold(),
                TokenKind::Number => Style::new().cyan(),
                TokenKind::String | TokenKind::Unclosed(_) => Style::new().green(),
                TokenKind::Comment => Style::new().dim(),
                _ => Style::new(),
            };
            style.apply_to(token.text).to_string()
        });
        Cow::Owned(coloured.collect())
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _default: bool) -> Cow<'b, str> {
        Cow::Owned(Style::new().yellow().apply_to(prompt).to_string())
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        Cow::Owned(Style::new().dim().apply_to(hint).to_string())
    }

    fn highlight_char(&self, _text: &str, _cursor: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}
