//! What names can mean within one SELECT.

use foldhash::HashMap;
use grainlog_types::{Error, ErrorCode, Result};

use super::Output;
use super::source::Source;
use crate::aggregate::Aggregate;
use crate::expr::{Expr, SourceId};
use crate::plan::{Columns, Unnest, WindowCall};
use crate::syntax::ast::{Ast, Window};

pub(super) struct Scope<'a> {
    pub sources: Vec<Source>,
    /// The columns that USING has merged. They hide those of their name in so many of the first sources.
    pub merged: Vec<(Output, usize)>,
    /// What ARRAY JOIN has named.
    pub elements: Vec<Element>,
    /// The names and values of the parameters of the lambdas being bound, the innermost last.
    pub parameters: Vec<(&'a Ast, Expr)>,
    pub aliases: HashMap<&'a str, Alias<'a>>,
    /// The aliases being bound, the innermost last. Within its own expression, an alias's name means the column.
    pub open_aliases: Vec<&'a str>,
    /// How often an alias was reached through another from within itself. What is bound then holds only there.
    pub cycles: usize,
    /// None outside a SELECT, where no aggregate or window function may be.
    pub steps: Option<Steps<'a>>,
    /// Whether GROUP BY names `_extra`, whose entries must then be taken from the map itself.
    pub groups_by_extra: bool,
}

pub(super) struct Element {
    pub output: Output,
    /// The array, if the element has taken its name.
    pub replaces: Option<Expr>,
}

pub(super) struct Alias<'a> {
    pub ast: &'a Ast,
    pub bound: Option<Expr>,
}

/// The calls that need a step of the plan. An expression holds a column of that step in their place.
pub(super) struct Steps<'a> {
    pub aggregates: Columns<Aggregate>,
    pub windows: Columns<WindowCall>,
    pub volatile: Columns<Expr>,
    /// The arguments of each call of `grouping`.
    pub groupings: Columns<Vec<Expr>>,
    /// Each may read those before it.
    pub unnests: Vec<Unnest>,
    pub named_windows: &'a [(String, Window)],
}

impl<'a> Scope<'a> {
    pub(super) fn new(sources: Vec<Source>) -> Self {
        Self {
            sources,
            merged: Vec::new(),
            elements: Vec::new(),
            parameters: Vec::new(),
            aliases: HashMap::default(),
            open_aliases: Vec::new(),
            cycles: 0,
            steps: None,
            groups_by_extra: false,
        }
    }

    /// The column that a dotted name means, and its name in a result. A column's own name may hold dots.
    pub(super) fn column(&self, parts: &[String]) -> Result<Option<Output>> {
        match self.elements.iter().rfind(|element| element.output.name == parts.join(".")) {
            Some(element) => Ok(Some(element.output.clone())),
            None => Ok(self.column_of_source(parts)?.map(|column| self.element_for(column))),
        }
    }

    /// The column, or else its element if ARRAY JOIN has taken it apart.
    fn element_for(&self, column: Output) -> Output {
        self.elements.iter().fold(column, |column, Element { output, replaces }| {
            let is_replaced = replaces.as_ref() == Some(&column.expr) && output.name == column.name;
            if is_replaced { output.clone() } else { column }
        })
    }

    pub(super) fn parameter(&self, name: &str) -> Option<&Expr> {
        let found = self.parameters.iter().rfind(|(known, _)| matches!(known, Ast::Name(parts) if parts[0] == name));
        found.map(|(_, value)| value)
    }

    fn column_of_source(&self, parts: &[String]) -> Result<Option<Output>> {
        // With a table joined to itself, its bare name means the side that has no alias.
        for qualifiers in [1, usize::MAX] {
            for (position, source) in self.sources.iter().enumerate() {
                let names = source.qualifiers.iter().take(qualifiers).filter_map(|it| parts.strip_prefix(&it[..]));
                for name in names.map(|parts| parts.join(".")) {
                    if let Some(expr) = source.column(&name) {
                        return Ok(Some(Output { name: self.result_name(position, name), expr }));
                    }
                }
            }
        }
        let name = parts.join(".");
        if let Some((merged, _)) = self.merged.iter().find(|(merged, _)| merged.name == name) {
            return Ok(Some(merged.clone()));
        }
        let mut found = self.sources.iter().filter_map(|source| source.column(&name));
        let first = found.next();
        if self.sources.len() > 2 && found.next().is_some() {
            let message = format!("Several tables have a column `{name}`. Write its table's name before it");
            return Err(Error::new(ErrorCode::AmbiguousIdentifier, message));
        }
        Ok(first.map(|expr| Output { name, expr }))
    }

    /// A column that several tables have is named with its table, unless that is the left one of two.
    fn result_name(&self, position: usize, name: String) -> String {
        let is_shared =
            || (0..self.sources.len()).any(|other| other != position && self.sources[other].column(&name).is_some());
        match self.sources[position].qualifiers.first() {
            Some(qualifier) if (position > 0 || self.sources.len() > 2) && is_shared() => {
                format!("{}.{name}", qualifier.join("."))
            }
            _ => name,
        }
    }

    /// What `*` stands for, or `table.*`.
    pub(super) fn asterisk(&self, qualifier: &[String]) -> Result<Vec<Output>> {
        let columns_of = |position: usize| {
            let is_merged = move |name: &str| {
                qualifier.is_empty()
                    && self.merged.iter().any(|(merged, sources)| position < *sources && merged.name == name)
            };
            let columns = self.sources[position].asterisk().into_iter().filter(move |column| !is_merged(&column.name));
            columns.map(move |Output { name, expr }| {
                self.element_for(Output { name: self.result_name(position, name), expr })
            })
        };
        if qualifier.is_empty() {
            let merged = self.merged.iter().map(|(merged, _)| merged.clone());
            return Ok(merged.chain((0..self.sources.len()).flat_map(columns_of)).collect());
        }
        let ranks = self.sources.iter().map(|source| source.qualifiers.iter().position(|known| known == qualifier));
        let best = ranks.enumerate().filter_map(|(position, rank)| Some((rank?, position))).min();
        best.map(|(_, position)| columns_of(position).collect()).ok_or_else(|| self.unknown_name(qualifier))
    }

    pub(super) fn unknown_name(&self, parts: &[String]) -> Error {
        let known = self.sources.iter().flat_map(Source::names).chain(self.aliases.keys().copied());
        crate::error::unknown(ErrorCode::UnknownIdentifier, "identifier", &parts.join("."), known)
    }

    /// An alias holds throughout its SELECT, wherever it is written, but not within subqueries.
    pub(super) fn declare_aliases_in(&mut self, ast: &'a Ast) -> Result<()> {
        match ast {
            Ast::Alias(inner, name) => self.declare_alias(name, inner),
            Ast::Call(call) => call.children().try_for_each(|child| self.declare_aliases_in(child)),
            _ => Ok(()),
        }
    }

    pub(super) fn declare_alias(&mut self, name: &'a str, ast: &'a Ast) -> Result<()> {
        match self.aliases.insert(name, Alias { ast, bound: None }) {
            Some(earlier) if earlier.ast != ast => {
                let message = format!("The alias `{name}` is given to two different expressions");
                Err(Error::new(ErrorCode::MultipleExpressionsForAlias, message))
            }
            _ => self.declare_aliases_in(ast),
        }
    }
}

impl Steps<'_> {
    /// What the aggregates, the window functions and the calls of `arrayJoin` are given.
    pub(super) fn inputs(&self) -> impl Iterator<Item = &Expr> {
        let of_aggregates = self.aggregates.items.iter().flat_map(|aggregate| &aggregate.inputs);
        let of_windows = self.windows.items.iter().flat_map(|call| {
            call.inputs().iter().chain(&call.partition_by).chain(call.order_by.iter().map(|key| &key.expr))
        });
        of_aggregates.chain(of_windows).chain(self.unnests.iter().map(|unnest| &unnest.array))
    }

    /// Whether an expression reads the result of an aggregate, a window function or an `arrayJoin`.
    pub(super) fn are_read_by(&self, expr: &Expr) -> bool {
        let is_step = |source| {
            [self.aggregates.source, self.windows.source, self.groupings.source].contains(&source)
                || self.unnests.iter().any(|unnest| unnest.source == source)
        };
        expr.find_column(is_step).is_some()
    }

    /// Fails if an expression that is evaluated before the grouping holds an aggregate or a window function.
    pub(super) fn refuse_aggregates(&self, expr: &Expr, place: &str) -> Result<()> {
        refuse(expr, self.aggregates.source, "aggregate", place)?;
        refuse(expr, self.groupings.source, "aggregate", place)?;
        self.refuse_windows(expr, place)
    }

    pub(super) fn refuse_windows(&self, expr: &Expr, place: &str) -> Result<()> {
        refuse(expr, self.windows.source, "window", place)
    }
}

fn refuse(expr: &Expr, step: SourceId, kind: &str, place: &str) -> Result<()> {
    expr.find_column(|source| source == step).map_or(Ok(()), |call| {
        Err(Error::new(ErrorCode::IllegalAggregation, format!("The {kind} function {call} cannot be in {place}")))
    })
}
