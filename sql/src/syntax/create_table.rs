//! CREATE TABLE, CREATE VIEW and CREATE MATERIALIZED VIEW.

use grainlog_engine::ColumnRole;
use grainlog_types::{ColumnType, Result};

use super::ast::{ColumnDeclaration, CreateTable, IfTaken, IndexDeclaration, Key, TableKind, TtlRule};
use super::parser::{Parser, quote_name};
use crate::error::{bad_arguments, not_implemented};

/// The words that open a change in ALTER TABLE, and so end a list within the change before.
const CHANGES: &[&str] = &["ADD", "COMMENT", "DROP", "MATERIALIZE", "MODIFY", "REMOVE", "RENAME", "RESET", "UPDATE"];

impl Parser<'_> {
    /// `None` if the statement makes no table or view.
    pub(crate) fn create(&mut self) -> Result<Option<CreateTable>> {
        let openings = [("CREATE", IfTaken::Fail), ("CREATE OR REPLACE", IfTaken::Replace)];
        let kinds = [
            ("TABLE", TableKind::Table),
            ("VIEW", TableKind::View),
            ("MATERIALIZED VIEW", TableKind::MaterializedView(None)),
        ];
        for (noun, kind) in kinds {
            if let Some((_, if_taken)) = openings.iter().find(|(verb, _)| self.eat(&format!("{verb} {noun}"))) {
                return self.declaration(kind, *if_taken).map(Some);
            }
        }
        Ok(None)
    }

    /// What follows `CREATE TABLE`, or the like.
    pub(crate) fn declaration(&mut self, kind: TableKind, if_taken: IfTaken) -> Result<CreateTable> {
        let mut table = CreateTable {
            if_taken: if if_taken == IfTaken::Fail && self.eat("IF NOT EXISTS") { IfTaken::Skip } else { if_taken },
            name: self.table_name()?,
            is_populated: kind == TableKind::Table,
            kind,
            model: None,
            query: None,
            engine: None,
            columns: Vec::new(),
            indexes: Vec::new(),
            partition_by: None,
            primary_key: None,
            order_by: None,
            ttl: None,
            settings: Vec::new(),
            comment: None,
        };
        self.on_cluster()?;
        self.refuse(&["REFRESH", "UUID", "CLONE AS"])?;
        if let TableKind::MaterializedView(target) = &mut table.kind {
            *target = self.eat("TO").then(|| self.table_name()).transpose()?;
        }
        if self.eat("(") {
            self.list_until(")", |parser| parser.table_element(&mut table))?;
        } else if table.kind == TableKind::Table && self.at("AS") && !self.peek().is_any(&["SELECT", "WITH", "("]) {
            self.advance();
            table.model = Some(self.table_name()?);
            if self.at("(") {
                return Err(not_implemented("CREATE TABLE … AS a table function"));
            }
        }
        while self.table_clause(&mut table)? {}
        self.refuse(&["DEFINER", "SQL SECURITY"])?;
        match table.kind {
            TableKind::Table => table.is_populated = !self.eat("EMPTY"),
            TableKind::MaterializedView(_) => table.is_populated = self.eat("POPULATE"),
            TableKind::View => {}
        }
        if table.kind != TableKind::Table || self.at("AS") {
            self.expect("AS")?;
            let start = self.token.start;
            table.query = Some((self.query()?, self.sql[start..self.taken_end].to_owned()));
            if self.eat("COMMENT") {
                set_once(&mut table.comment, self.string()?, "COMMENT")?;
            }
        }
        Ok(table)
    }

    /// All nodes share one catalog, so a statement holds for the whole cluster with this clause or without.
    pub(super) fn on_cluster(&mut self) -> Result<()> {
        if self.eat("ON CLUSTER") && self.string().is_err() {
            self.name()?;
        }
        Ok(())
    }

    fn table_element(&mut self, table: &mut CreateTable) -> Result<()> {
        self.refuse(&["PROJECTION", "CONSTRAINT"])?;
        if self.eat("PRIMARY KEY") {
            set_once(&mut table.primary_key, self.key()?, "PRIMARY KEY")?;
        } else if !self.at_column_named_index() && self.eat("INDEX") {
            table.indexes.push(self.index()?);
        } else {
            let columns = self.columns()?;
            if self.eat("PRIMARY KEY") {
                let mut members = table.primary_key.take().map(|key| key.members).unwrap_or_default();
                members.extend(columns.iter().map(|column| quote_name(&column.name).into_owned()));
                let text = if let [only] = &members[..] { only.clone() } else { format!("({})", members.join(", ")) };
                table.primary_key = Some(Key { text, members });
            }
            table.columns.extend(columns);
        }
        Ok(())
    }

    fn at_column_named_index(&self) -> bool {
        let mut rest = Parser::new(&self.sql[self.token.start..], &[]);
        rest.column().is_ok() && rest.token.is_any(&[",", ")"])
    }

    /// One column, or an array for each member of a Nested one.
    pub(super) fn columns(&mut self) -> Result<Vec<ColumnDeclaration>> {
        let name = self.column_name()?;
        if !self.eat("Nested (") {
            return self.column_named(name).map(|column| vec![column]);
        }
        let members = self.list_until(")", |parser| Ok((parser.column_name()?, parser.column_type()?)))?;
        let ColumnDeclaration { comment, codec, .. } = self.column_notes(name.clone(), None, ColumnRole::Plain)?;
        let arrays = members.into_iter().map(|(member, ty)| ColumnDeclaration {
            name: format!("{name}.{member}"),
            ty: Some(ColumnType::Array(Box::new(ty))),
            role: ColumnRole::Plain,
            comment: comment.clone(),
            codec: codec.clone(),
        });
        Ok(arrays.collect())
    }

    pub(super) fn column(&mut self) -> Result<ColumnDeclaration> {
        let name = self.column_name()?;
        self.column_named(name)
    }

    fn column_named(&mut self, name: String) -> Result<ColumnDeclaration> {
        let has_type = !self.token.is_any(&[
            "DEFAULT",
            "MATERIALIZED",
            "ALIAS",
            "EPHEMERAL",
            "COMMENT",
            "CODEC",
            "FIRST",
            "AFTER",
        ]);
        let mut ty = has_type.then(|| self.column_type()).transpose()?;
        if self.eat("NULL") {
            ty = ty.map(|ty| ty.nullable());
        } else if self.eat("NOT NULL") && ty.as_ref().is_some_and(|ty| ty.is_nullable()) {
            return Err(bad_arguments(format!("Column `{name}` cannot be both Nullable and NOT NULL")));
        }
        let role = if self.eat("DEFAULT") {
            ColumnRole::Default(self.text_of(Self::expression)?)
        } else if self.eat("MATERIALIZED") {
            ColumnRole::Materialized(self.text_of(Self::expression)?)
        } else if self.eat("ALIAS") {
            ColumnRole::Alias(self.text_of(Self::expression)?)
        } else if self.eat("EPHEMERAL") {
            let is_bare =
                self.token.is_any(&[",", ")", ";", "COMMENT", "FIRST", "AFTER"]) || self.token.text.is_empty();
            ColumnRole::Ephemeral(if is_bare { String::new() } else { self.text_of(Self::expression)? })
        } else {
            ColumnRole::Plain
        };
        self.column_notes(name, ty, role)
    }

    fn column_notes(&mut self, name: String, ty: Option<ColumnType>, role: ColumnRole) -> Result<ColumnDeclaration> {
        let mut column = ColumnDeclaration { name, ty, role, comment: None, codec: None };
        loop {
            if self.eat("COMMENT") {
                set_once(&mut column.comment, self.string()?, "COMMENT")?;
            } else if self.eat("CODEC (") {
                let codecs = self.list_until(")", |parser| parser.text_of(Self::expression))?;
                set_once(&mut column.codec, codecs.join(", "), "CODEC")?;
            } else {
                self.refuse(&["STATISTICS", "COLLATE"])?;
                if let Some(clause) = ["TTL", "SETTINGS ("].into_iter().find(|clause| self.at(clause)) {
                    return Err(not_implemented(format!("{} after a column", clause.trim_end_matches(" ("))));
                }
                return Ok(column);
            }
        }
    }

    pub(crate) fn index(&mut self) -> Result<IndexDeclaration> {
        let start = self.token.start;
        let (name, key) = (self.name()?, self.key()?);
        self.expect("TYPE")?;
        let kind_start = self.token.start;
        let kind = self.name()?;
        let arguments = if self.eat("(") { self.list_until(")", Self::expression)? } else { Vec::new() };
        let (full_kind, mut granularity) = (self.sql[kind_start..self.taken_end].to_owned(), None);
        if self.eat("GRANULARITY") {
            let granules = self.token.text.parse::<std::num::NonZeroU64>();
            granularity = Some(granules.map_err(|_| self.expected("a whole number above zero"))?.get());
            self.advance();
        }
        let text = self.sql[start..self.taken_end].to_owned();
        Ok(IndexDeclaration { text, name, key, kind, arguments, full_kind, granularity })
    }

    pub(crate) fn key(&mut self) -> Result<Key> {
        let first = self.token;
        let is_tuple = self.expression()?.arguments_of("tuple").is_some();
        let text = self.sql[first.start..self.taken_end].to_owned();
        if !is_tuple {
            return Ok(Key { members: vec![text.clone()], text });
        }
        // A second pass finds the text of each member.
        self.token = first;
        self.eat("tuple");
        self.expect("(")?;
        let members = self.list_until(")", |parser| parser.text_of(Self::expression))?;
        Ok(Key { text, members })
    }

    pub(crate) fn ttl_rules(&mut self) -> Result<Vec<TtlRule>> {
        self.list_within_change(|parser| {
            let expiry = parser.text_of(Self::expression)?;
            parser.eat("DELETE");
            if parser.token.is_any(&["TO", "RECOMPRESS", "GROUP"]) {
                return Err(not_implemented("A TTL that does anything but delete rows"));
            }
            let condition = parser.eat("WHERE").then(|| parser.text_of(Self::expression)).transpose()?;
            Ok(TtlRule { expiry, condition })
        })
    }

    /// As [`Self::list`], but it ends at a comma that comes before the next change of an ALTER.
    pub(super) fn list_within_change<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while !(self.peek().is_any(CHANGES) && self.after(self.peek()).is_name()) && self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn table_clause(&mut self, table: &mut CreateTable) -> Result<bool> {
        self.refuse(&["SAMPLE BY"])?;
        let keys = [
            ("PARTITION BY", &mut table.partition_by),
            ("PRIMARY KEY", &mut table.primary_key),
            ("ORDER BY", &mut table.order_by),
        ];
        if let Some((clause, slot)) = keys.into_iter().find(|(clause, _)| self.eat(clause)) {
            set_once(slot, self.key()?, clause)?;
            if self.at("DESC") {
                return Err(not_implemented("A descending table key"));
            }
        } else if self.eat("ENGINE") {
            self.eat("=");
            set_once(&mut table.engine, self.table_engine()?, "ENGINE")?;
        } else if self.eat("TTL") {
            set_once(&mut table.ttl, self.text_of(Self::ttl_rules)?, "TTL")?;
        } else if self.eat("SETTINGS") {
            table.settings.append(&mut self.assignments()?);
        } else if self.eat("COMMENT") {
            set_once(&mut table.comment, self.string()?, "COMMENT")?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

fn set_once<T>(slot: &mut Option<T>, value: T, clause: &str) -> Result<()> {
    slot.replace(value).map_or(Ok(()), |_| Err(bad_arguments(format!("{clause} is given twice"))))
}
