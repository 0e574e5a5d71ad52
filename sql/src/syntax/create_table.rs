//! CREATE TABLE.

use grainlog_engine::ColumnRole;
use grainlog_types::Result;

use super::ast::{ColumnDeclaration, CreateTable, IndexDeclaration, Key};
use super::parser::Parser;
use crate::error::{bad_arguments, not_implemented};

impl Parser<'_> {
    pub(crate) fn create_table(&mut self) -> Result<CreateTable> {
        let mut table = CreateTable {
            if_not_exists: self.eat("IF NOT EXISTS"),
            name: self.table_name()?,
            columns: Vec::new(),
            indexes: Vec::new(),
            partition_by: None,
            primary_key: None,
            order_by: None,
            ttl: None,
            settings: Vec::new(),
            comment: None,
        };
        self.refuse(&["ON CLUSTER"])?;
        if self.token.is_any(&["AS", "ENGINE"]) {
            return Err(not_implemented("CREATE TABLE … AS, or any CREATE TABLE without a list of columns,"));
        }
        self.expect("(")?;
        self.list_until(")", |parser| parser.table_element(&mut table))?;
        self.engine()?;
        while self.table_clause(&mut table)? {}
        if self.at("AS") { Err(not_implemented("CREATE TABLE … AS")) } else { Ok(table) }
    }

    fn table_element(&mut self, table: &mut CreateTable) -> Result<()> {
        self.refuse(&["PROJECTION", "CONSTRAINT"])?;
        if self.eat("PRIMARY KEY") {
            set_once(&mut table.primary_key, self.key()?, "PRIMARY KEY")?;
        } else if !self.at_column_named_index() && self.eat("INDEX") {
            table.indexes.push(self.index()?);
        } else {
            table.columns.push(self.column()?);
        }
        Ok(())
    }

    fn at_column_named_index(&self) -> bool {
        let mut rest = Parser::new(&self.sql[self.token.start..], &[]);
        rest.column().is_ok() && rest.token.is_any(&[",", ")"])
    }

    pub(super) fn column(&mut self) -> Result<ColumnDeclaration> {
        let name = self.column_name()?;
        self.refuse(&["ALIAS", "EPHEMERAL"])?;
        let has_type = !self.token.is_any(&["DEFAULT", "MATERIALIZED", "COMMENT", "CODEC", "FIRST", "AFTER"]);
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
        } else {
            ColumnRole::Plain
        };
        let mut column = ColumnDeclaration { name, ty, role, comment: None, codec: None };
        loop {
            if self.eat("COMMENT") {
                set_once(&mut column.comment, self.string()?, "COMMENT")?;
            } else if self.eat("CODEC (") {
                let codecs = self.list_until(")", |parser| parser.text_of(Self::expression))?;
                set_once(&mut column.codec, codecs.join(", "), "CODEC")?;
            } else {
                self.refuse(&["ALIAS", "EPHEMERAL", "STATISTICS", "COLLATE"])?;
                if let Some(clause) = ["PRIMARY KEY", "TTL", "SETTINGS ("].into_iter().find(|clause| self.at(clause)) {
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
        let kind = self.name()?;
        let arguments = if self.eat("(") { self.list_until(")", Self::expression)? } else { Vec::new() };
        if self.eat("GRANULARITY") {
            if self.token.text.parse::<std::num::NonZeroU64>().is_err() {
                return Err(self.expected("a whole number above zero"));
            }
            self.advance();
        }
        Ok(IndexDeclaration { text: self.sql[start..self.taken_end].to_owned(), name, key, kind, arguments })
    }

    fn key(&mut self) -> Result<Key> {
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

    pub(super) fn ttl(&mut self) -> Result<String> {
        let text = self.text_of(Self::expression)?;
        self.eat("DELETE");
        if self.token.is_any(&["TO", "RECOMPRESS", "WHERE", "GROUP"]) {
            return Err(not_implemented("A TTL that does anything but delete every expired row"));
        }
        if self.at(",") && !self.peek().is_any(&["ADD", "DROP", "MODIFY", "MATERIALIZE", "REMOVE"]) {
            return Err(not_implemented("More than one TTL"));
        }
        Ok(text)
    }

    fn engine(&mut self) -> Result<()> {
        if self.eat("ENGINE") {
            self.eat("=");
            let name = self.name()?;
            if name != "MergeTree" {
                return Err(not_implemented(format!("The table engine {name} (the only engine is MergeTree)")));
            }
            if !self.eat("( )") && self.at("(") {
                return Err(not_implemented("MergeTree with arguments"));
            }
        }
        Ok(())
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
        } else if self.eat("TTL") {
            set_once(&mut table.ttl, self.ttl()?, "TTL")?;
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
