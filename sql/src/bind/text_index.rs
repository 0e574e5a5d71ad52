//! What a text index says of its column's tokens.
//!
//! Its tokenizer and its preprocessor change what `hasToken` and its kin mean for that column. So the binder writes
//! them into the call, and the answer is then the same whether or not any index is used.

use std::sync::Arc;

use grainlog_engine::TableSchema;
use grainlog_types::{ColumnType, Result};
use serde::Deserialize;

use super::Binder;
use super::stored::bind_table_expression;
use crate::error::{bad_arguments, not_implemented};
use crate::expr::Expr;
use crate::syntax::Parser;
use crate::syntax::ast::{Ast, IndexDeclaration, Literal};

#[derive(PartialEq)]
pub(crate) enum Tokenizer {
    /// `splitByNonAlpha`, which is the engine's own.
    Words,
    /// `array`: a value, or an element of an array, is one token.
    Whole,
    /// `ngrams`: each run of so many characters.
    Grams(usize),
    /// `splitByString`.
    Separators(Vec<String>),
}

/// The arguments of an index of the type `text`.
pub(crate) struct TextOptions<'a> {
    pub tokenizer: Tokenizer,
    preprocessor: Option<&'a Ast>,
}

impl Tokenizer {
    fn parse(written: &Ast) -> Result<Self> {
        let (name, arguments) = match written {
            Ast::Literal(Literal::String(text)) => {
                return Self::parse(&Parser::new(&String::from_utf8_lossy(text), &[]).whole_expression()?);
            }
            Ast::Name(parts) => (parts.join("."), &[][..]),
            Ast::Call(call) => (call.name.clone(), &call.arguments[..]),
            _ => return Err(bad_arguments("A tokenizer is a name such as 'splitByNonAlpha'")),
        };
        let separator = |ast: &Ast| match ast {
            Ast::Literal(Literal::String(text)) if !text.is_empty() => String::from_utf8(text.clone()).ok(),
            _ => None,
        };
        let tokenizer = match (name.as_str(), arguments) {
            ("splitByNonAlpha", []) => Some(Self::Words),
            ("array", []) => Some(Self::Whole),
            ("ngrams", []) => Some(Self::Grams(3)),
            ("ngrams", [Ast::Literal(Literal::Unsigned(length @ 1..=8))]) => Some(Self::Grams(*length as usize)),
            ("splitByString", []) => Some(Self::Separators(vec![" ".to_owned()])),
            ("splitByString", [list]) => {
                let listed = list.arguments_of("array").filter(|listed| !listed.is_empty());
                listed.and_then(|listed| listed.iter().map(separator).collect()).map(Self::Separators)
            }
            ("splitByNonAlpha" | "array" | "ngrams" | "splitByString", _) => None,
            _ => return Err(not_implemented(format!("The tokenizer {name}"))),
        };
        tokenizer.ok_or_else(|| bad_arguments(format!("Wrong arguments for the tokenizer {name}")))
    }

    /// `hasAnyTokens` or `hasAllTokens`, in terms of functions that know no tokenizer but the engine's.
    fn test(&self, function: &str, text: Expr, needles: Expr) -> Result<Expr> {
        let is_array = matches!(text.ty(), ColumnType::Array(_));
        let text = match text.ty() {
            ColumnType::Array(item) if *item.base() != ColumnType::String => {
                text.cast(&ColumnType::Array(Box::new(ColumnType::String)))?
            }
            _ => text,
        };
        let tokens = match (self, needles.as_str()) {
            (Self::Words, _) => return Expr::call(function, vec![text, needles]),
            (Self::Whole, Some(needle)) => vec![needle.to_owned()],
            (Self::Grams(length), Some(needle)) => {
                Vec::from_iter(needle.chars()).windows(*length).map(String::from_iter).collect()
            }
            (Self::Separators(separators), Some(needle)) => {
                let between =
                    regex::Regex::new(&any_of(separators)).map_err(|error| bad_arguments(error.to_string()))?;
                between.split(needle).map(str::to_owned).collect()
            }
            (_, None) => needles.as_strings().ok_or_else(|| {
                bad_arguments(format!("With this tokenizer, {function} needs a constant String or an Array of them"))
            })?,
        };
        let matching = |regex: String| {
            Expr::call(if is_array { "matchAnyElement" } else { "match" }, vec![text.clone(), Expr::string(regex)])
        };
        let tests = tokens.iter().filter(|token| !token.is_empty()).map(|token| match self {
            Self::Grams(length) if token.chars().count() == *length => matching(regex::escape(token)),
            Self::Separators(separators) if !separators.iter().any(|separator| token.contains(separator)) => {
                matching(format!("(^|{0}){1}({0}|$)", any_of(separators), regex::escape(token)))
            }
            Self::Whole => Expr::call(if is_array { "has" } else { "equals" }, vec![text.clone(), Expr::string(token)]),
            _ => Ok(Expr::zero()),
        });
        match tests.collect::<Result<Vec<_>>>()? {
            none if none.is_empty() => Ok(Expr::zero()),
            tests => Expr::combine(if function == "hasAllTokens" { "and" } else { "or" }, tests),
        }
    }
}

fn any_of(texts: &[String]) -> String {
    Vec::from_iter(texts.iter().map(|text| regex::escape(text))).join("|")
}

impl<'a> TextOptions<'a> {
    pub(crate) fn of(index: &'a IndexDeclaration) -> Result<Self> {
        let mut options = Self { tokenizer: Tokenizer::Words, preprocessor: None };
        for argument in &index.arguments {
            let Some([Ast::Name(key), value]) = argument.arguments_of("equals") else {
                return Err(bad_arguments(format!("The text index `{}` takes `name = value` pairs", index.name)));
            };
            match key.join(".").as_str() {
                "tokenizer" => options.tokenizer = Tokenizer::parse(value)?,
                "preprocessor" => options.preprocessor = Some(value),
                // These lay out ClickHouse's own files.
                key if ["dictionary_", "posting_", "max_cardinality_", "bloom_filter_"]
                    .iter()
                    .any(|it| key.starts_with(it)) => {}
                key => return Err(not_implemented(format!("The argument `{key}` of a text index"))),
            }
        }
        Ok(options)
    }

    /// The text of the preprocessor, which follows its name in the declaration.
    pub(crate) fn preprocessor(&self, index: &IndexDeclaration) -> Result<Option<String>> {
        self.preprocessor.map(|_| Parser::new(&index.text, &[]).text_of_value_named("preprocessor")).transpose()
    }
}

/// The part of a table's stored definition that the binder needs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct DeclaredIndexes {
    indexes: Vec<String>,
}

/// The tokenizer of the text index on this expression, and its key and preprocessor over the table's own columns.
fn index_on(text: &Expr, schema: &Arc<TableSchema>) -> Result<Option<(Tokenizer, Option<[Expr; 2]>)>> {
    let declared: DeclaredIndexes = match schema.definition.contains("tokenizer") {
        true => serde_json::from_str(&schema.definition).unwrap_or_default(),
        false => return Ok(None),
    };
    for index in &declared.indexes {
        let index = Parser::new(index, &[]).index()?;
        if !index.kind.eq_ignore_ascii_case("text") {
            continue;
        }
        let (options, bind) = (TextOptions::of(&index)?, |text: &str| bind_table_expression(text, schema));
        let preprocessor = options.preprocessor(&index)?;
        if options.tokenizer == Tokenizer::Words && preprocessor.is_none() && !text.ty().is_nested() {
            continue;
        }
        let key = bind(&index.key.text)?.expr;
        if key.equals_but_for_source(text) {
            let preprocessor = preprocessor.map(|text| bind(&text).map(|bound| [key, bound.expr])).transpose()?;
            return Ok(Some((options.tokenizer, preprocessor)));
        }
    }
    Ok(None)
}

impl Binder<'_> {
    /// `None` unless this is a token function that an index, or a third argument, gives another meaning.
    pub(super) fn token_test(&self, name: &str, arguments: &[Expr]) -> Result<Option<Expr>> {
        let (Some(name @ ("hasToken" | "hasAnyTokens" | "hasAllTokens")), [text, needles, rest @ ..]) =
            (grainlog_functions::canonical_name(name), arguments)
        else {
            return Ok(None);
        };
        // What a table stores must not change its meaning when an index is added.
        let table = self.tables.iter().find(|(source, _)| self.environment.is_some() && text.reads(*source));
        let index = table.map(|(_, schema)| index_on(text, schema)).transpose()?.flatten();
        let (tokenizer, preprocessor) = match (rest, index) {
            ([], Some(index)) => index,
            ([written], index) if let Some(written) = written.as_str().filter(|_| name != "hasToken") => {
                (Tokenizer::parse(&Ast::string(written))?, index.and_then(|(_, preprocessor)| preprocessor))
            }
            _ => return Ok(None),
        };
        let (mut text, mut needles) = (text.clone(), needles.clone());
        if let Some([key, preprocessor]) = &preprocessor {
            text = preprocessor.applied_to(key, &text)?;
            // A list holds finished tokens.
            if !needles.ty().is_nested() {
                needles = preprocessor.applied_to(key, &needles)?;
            }
        }
        if name == "hasToken" { Tokenizer::Words } else { tokenizer }.test(name, text, needles).map(Some)
    }
}
