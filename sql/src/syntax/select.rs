//! SELECT and UNION.

use grainlog_types::{Error, ErrorCode, Result};

use super::ast::{Ast, Direction, Order, Query, Select, SelectItem, Source, SourceKind, With};
use super::parser::Parser;
use crate::error::not_implemented;
use crate::limits::SUBQUERY_DEPTH;

impl Parser<'_> {
    pub(crate) fn query(&mut self) -> Result<Query> {
        self.nested(SUBQUERY_DEPTH, |parser| {
            let mut branches = vec![parser.branch()?];
            let mut distinct_branches = 0;
            while parser.eat("UNION") {
                if parser.eat("DISTINCT") {
                    distinct_branches = branches.len() + 1;
                } else if !parser.eat("ALL") {
                    let message = "Write UNION ALL to keep equal rows, or UNION DISTINCT to drop them";
                    return Err(Error::new(ErrorCode::ExpectedAllOrDistinct, message));
                }
                branches.push(parser.branch()?);
            }
            parser.refuse(&["INTERSECT", "EXCEPT", "INTO OUTFILE"])?;
            Ok(if branches.len() == 1 { branches.remove(0) } else { Query::Union { branches, distinct_branches } })
        })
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
        self.limit(&mut select)?;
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
        self.refuse(&["DISTINCT ON"])?;
        if self.at("TOP") && self.peek().text.parse::<u64>().is_ok() {
            return Err(not_implemented("SELECT TOP"));
        }
        select.distinct = self.eat("DISTINCT");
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
            except = if self.eat("(") { self.list_until(")", Self::name)? } else { vec![self.name()?] };
        }
        self.refuse(&["REPLACE", "APPLY"])?;
        Ok(SelectItem::Asterisk { qualifier, except })
    }

    fn source_and_filters(&mut self, select: &mut Select) -> Result<()> {
        if self.eat("FROM") {
            select.from = Some(self.aliased_source()?);
            while let Some(join) = self.join()? {
                select.joins.push(join);
            }
        }
        self.refuse(&["ARRAY JOIN"])?;
        for keyword in ["PREWHERE", "WHERE"] {
            if self.eat(keyword) {
                select.filters.push(self.aliased_expression()?);
            }
        }
        Ok(())
    }

    pub(super) fn aliased_source(&mut self) -> Result<Source> {
        let source = Source { kind: self.source()?, alias: self.alias()? };
        self.refuse(&["FINAL", "SAMPLE"])?;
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
        self.refuse(&["GROUP BY ALL", "GROUP BY ROLLUP", "GROUP BY CUBE", "GROUP BY GROUPING SETS"])?;
        if self.eat("GROUP BY") {
            select.group_by = self.list(Self::aliased_expression)?;
        }
        self.refuse(&["WITH TOTALS", "WITH ROLLUP", "WITH CUBE"])?;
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
        self.refuse(&["QUALIFY", "ORDER BY ALL"])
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
            parser.refuse(&["COLLATE", "WITH FILL", "INTERPOLATE"])?;
            Ok(Order { key, direction: Direction { descending, nulls_first } })
        })
    }

    fn limit(&mut self, select: &mut Select) -> Result<()> {
        if self.eat("LIMIT") {
            select.limit = Some(self.expression()?);
            if self.eat(",") {
                select.offset = select.limit.replace(self.expression()?);
            }
        }
        if select.offset.is_none() && self.eat("OFFSET") {
            select.offset = Some(self.expression()?);
            _ = self.eat("ROWS") || self.eat("ROW");
        }
        if self.at("BY") { Err(not_implemented("LIMIT BY")) } else { self.refuse(&["WITH TIES", "FETCH"]) }
    }
}
