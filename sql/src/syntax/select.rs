//! SELECT, and the operators that combine several.

use grainlog_types::{Error, ErrorCode, Result};

use super::ast::{
    Ast, Direction, Fill, Grouping, Limit, Literal, Order, Query, Select, SelectItem, SetOperation, SetOperator,
    Source, SourceKind, With,
};
use super::parser::Parser;
use crate::limits::SUBQUERY_DEPTH;

impl Parser<'_> {
    pub(crate) fn query(&mut self) -> Result<Query> {
        self.nested(SUBQUERY_DEPTH, |parser| {
            let operations = [("UNION", SetOperation::Union), ("EXCEPT", SetOperation::Except)];
            // INTERSECT binds tighter than the others.
            let query = parser
                .chain(&operations, |parser| parser.chain(&[("INTERSECT", SetOperation::Intersect)], Self::branch))?;
            parser.refuse(&["INTO OUTFILE"]).map(|()| query)
        })
    }

    fn chain(&mut self, operations: &[(&str, SetOperation)], branch: fn(&mut Self) -> Result<Query>) -> Result<Query> {
        let (mut branches, mut operators) = (vec![branch(self)?], Vec::new());
        while let Some(&(_, operation)) = operations.iter().find(|(word, _)| self.eat(word)) {
            let is_distinct = self.eat("DISTINCT");
            if !is_distinct && !self.eat("ALL") && operation == SetOperation::Union {
                let message = "Write UNION ALL to keep equal rows, or UNION DISTINCT to drop them";
                return Err(Error::new(ErrorCode::ExpectedAllOrDistinct, message));
            }
            operators.push(SetOperator { operation, is_distinct });
            branches.push(branch(self)?);
        }
        Ok(if operators.is_empty() { branches.remove(0) } else { Query::Union { branches, operators } })
    }

    fn branch(&mut self) -> Result<Query> {
        if self.at("(") {
            return self.bracketed_query();
        }
        let mut select = Box::<Select>::default();
        self.select_list(&mut select)?;
        self.source_and_filters(&mut select)?;
        self.grouping(&mut select)?;
        select.order_by = self.order_by()?;
        select.interpolate = self.eat("INTERPOLATE").then(|| self.interpolated_columns()).transpose()?;
        self.limits(&mut select)?;
        select.settings = self.settings_clause()?;
        Ok(Query::Select(select))
    }

    fn bracketed_query(&mut self) -> Result<Query> {
        self.expect("(")?;
        let query = self.query()?;
        self.expect(")")?;
        Ok(query)
    }

    fn select_list(&mut self, select: &mut Select) -> Result<()> {
        self.refuse(&["WITH RECURSIVE"])?;
        if self.eat("WITH") {
            select.with = self.list(Self::with_item)?;
        }
        self.expect("SELECT")?;
        if self.eat("DISTINCT ON (") {
            let first = Limit { count: Some(Ast::Literal(Literal::Unsigned(1))), offset: None };
            select.limit_by = Some((first, self.list_until(")", Self::aliased_expression)?));
        }
        select.distinct = self.eat("DISTINCT");
        if self.at("TOP") && self.peek().text.parse::<u64>().is_ok() {
            self.advance();
            select.limit.count = self.literal()?.map(Ast::Literal);
        }
        if !self.peek().is_any(&[",", "FROM"]) {
            self.eat("ALL");
        }
        loop {
            select.items.push(self.select_item()?);
            if !self.eat(",") || self.at_from_clause() {
                return Ok(());
            }
        }
    }

    fn with_item(&mut self) -> Result<With> {
        if self.token.is_name() && self.peek().is("AS") && self.after(self.peek()).is("(") {
            let name = self.name()?;
            self.advance();
            return Ok(With::Table(name, self.bracketed_query()?));
        }
        let expression = self.expression()?;
        self.expect("AS")?;
        Ok(With::Expression(self.name()?, expression))
    }

    fn select_item(&mut self) -> Result<SelectItem> {
        let mut last = self.token;
        while last.is_name() && self.after(last).is(".") {
            last = self.after(self.after(last));
        }
        if !last.is("*") {
            self.refuse(&["COLUMNS ("])?;
            let expression = self.expression()?;
            return Ok(SelectItem::Expression(match self.alias()? {
                Some(alias) => Ast::Alias(Box::new(expression), alias),
                None => expression,
            }));
        }
        let mut qualifier = Vec::new();
        while !self.eat("*") {
            qualifier.push(self.name()?);
            self.expect(".")?;
        }
        let mut except = Vec::new();
        if !self.at("EXCEPT SELECT") && !self.at("EXCEPT ( SELECT") && self.eat("EXCEPT") {
            except = if self.eat("(") { self.list_until(")", Self::column_name)? } else { vec![self.name()?] };
        }
        let replace = match self.eat("REPLACE") {
            true if self.eat("(") => self.list_until(")", Self::replacement)?,
            true => vec![self.replacement()?],
            false => Vec::new(),
        };
        self.refuse(&["APPLY"])?;
        Ok(SelectItem::Asterisk { qualifier, except, replace })
    }

    fn replacement(&mut self) -> Result<(String, Ast)> {
        let value = self.expression()?;
        self.expect("AS")?;
        Ok((self.name()?, value))
    }

    fn source_and_filters(&mut self, select: &mut Select) -> Result<()> {
        if self.eat("FROM") {
            select.from = Some(self.aliased_source()?);
        }
        while let Some(joining) = self.joining(select.from.is_some())? {
            select.joins.push(joining);
        }
        for keyword in ["PREWHERE", "WHERE"] {
            if self.eat(keyword) {
                select.filters.push(self.aliased_expression()?);
            }
        }
        Ok(())
    }

    pub(super) fn aliased_source(&mut self) -> Result<Source> {
        let source = Source { kind: self.source()?, alias: self.alias()?, is_final: self.eat("FINAL") };
        self.refuse(&["SAMPLE"])?;
        Ok(source)
    }

    pub(super) fn source(&mut self) -> Result<SourceKind> {
        if self.at("(") {
            return self.bracketed_query().map(SourceKind::Subquery);
        }
        let name = self.table_name()?;
        if name.database.is_none() && self.eat("(") {
            return Ok(SourceKind::Function(name.table, self.list_until(")", Self::expression)?));
        }
        Ok(SourceKind::Table(name))
    }

    fn grouping(&mut self, select: &mut Select) -> Result<()> {
        if self.eat("GROUP BY") {
            select.groups_by_all = !self.peek().is_any(&[",", "("]) && self.eat("ALL");
            select.grouping =
                if select.groups_by_all { self.subtotals() } else { self.group_keys(&mut select.group_by)? };
        }
        self.refuse(&["WITH TOTALS"])?;
        if self.eat("HAVING") {
            select.having = Some(self.aliased_expression()?);
        }
        if self.eat("WINDOW") {
            select.windows = self.list(|parser| {
                let name = parser.name()?;
                parser.expect("AS")?;
                Ok((name, parser.window()?))
            })?;
        }
        select.qualify = self.clause("QUALIFY")?;
        Ok(())
    }

    fn group_keys(&mut self, keys: &mut Vec<Ast>) -> Result<Grouping> {
        if self.eat("GROUPING SETS (") {
            let sizes = self.list_until(")", |parser| {
                let mut set = match parser.eat("(") {
                    true => parser.list_until(")", Self::aliased_expression)?,
                    false => vec![parser.aliased_expression()?],
                };
                let size = set.len();
                keys.append(&mut set);
                Ok(size)
            });
            return sizes.map(Grouping::Sets);
        }
        for (start, grouping) in [("ROLLUP (", Grouping::Rollup), ("CUBE (", Grouping::Cube)] {
            if self.eat(start) {
                *keys = self.list_until(")", Self::aliased_expression)?;
                return Ok(grouping);
            }
        }
        *keys = self.list(Self::aliased_expression)?;
        Ok(self.subtotals())
    }

    fn subtotals(&mut self) -> Grouping {
        let kinds = [("WITH ROLLUP", Grouping::Rollup), ("WITH CUBE", Grouping::Cube)];
        kinds.into_iter().find(|(words, _)| self.eat(words)).map_or(Grouping::Plain, |(_, kind)| kind)
    }

    /// The expression after a keyword, if that comes next.
    fn clause(&mut self, keyword: &str) -> Result<Option<Ast>> {
        self.eat(keyword).then(|| self.aliased_expression()).transpose()
    }

    pub(super) fn order_by(&mut self) -> Result<Vec<Order>> {
        if !self.eat("ORDER BY") {
            return Ok(Vec::new());
        }
        self.list(|parser| {
            let key = parser.aliased_expression()?;
            let descending = parser.token.is_any(&["DESC", "DESCENDING"]);
            if descending || parser.token.is_any(&["ASC", "ASCENDING"]) {
                parser.advance();
            }
            let nulls_first = !parser.eat("NULLS LAST") && parser.eat("NULLS FIRST");
            let fill = parser.eat("WITH FILL").then(|| parser.fill()).transpose()?;
            parser.refuse(&["COLLATE", "STALENESS"])?;
            Ok(Order { key, direction: Direction { descending, nulls_first }, fill })
        })
    }

    fn fill(&mut self) -> Result<Box<Fill>> {
        Ok(Box::new(Fill { from: self.clause("FROM")?, to: self.clause("TO")?, step: self.clause("STEP")? }))
    }

    fn interpolated_columns(&mut self) -> Result<Vec<(String, Option<Ast>)>> {
        match self.eat("(") {
            true => self.list_until(")", |parser| Ok((parser.column_name()?, parser.clause("AS")?))),
            false => Ok(Vec::new()),
        }
    }

    fn limits(&mut self, select: &mut Select) -> Result<()> {
        let mut limit = self.limit()?;
        if limit.count.is_some() && select.limit_by.is_none() && self.eat("BY") {
            select.limit_by = Some((limit, self.list(Self::aliased_expression)?));
            limit = self.limit()?;
        }
        if select.limit.count.is_some() && limit != Limit::default() {
            return Err(Error::new(ErrorCode::SyntaxError, "A SELECT cannot have both TOP and LIMIT"));
        }
        select.limit = Limit { count: limit.count.or(select.limit.count.take()), offset: limit.offset };
        select.has_ties = !select.order_by.is_empty() && self.eat("WITH TIES");
        self.refuse(&["FETCH"])
    }

    fn limit(&mut self) -> Result<Limit> {
        let mut limit = Limit { count: self.clause("LIMIT")?, offset: None };
        if limit.count.is_some() && self.eat(",") {
            limit.offset = limit.count.replace(self.expression()?);
        } else if self.eat("OFFSET") {
            limit.offset = Some(self.expression()?);
            _ = self.eat("ROWS") || self.eat("ROW");
        }
        Ok(limit)
    }
}
