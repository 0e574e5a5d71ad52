//! ALTER TABLE, TRUNCATE and DELETE.

use grainlog_engine::ColumnRole;
use grainlog_types::Result;
use grainlog_types::lexer::TokenKind;

use super::ast::{
    Alteration, Assignment, ColumnDeclaration, ColumnPlace, Partition, Removal, RuleAction, RuleChange, Statement,
};
use super::parser::Parser;
use crate::error::not_implemented;

const RULE_AMONG_CHANGES: &str = "A change of a rule together with another change";

impl Parser<'_> {
    /// `UPDATE t SET …` is another spelling of `ALTER TABLE t UPDATE …`.
    pub(super) fn update_table(&mut self) -> Result<Statement> {
        let table = self.table_name()?;
        self.on_cluster()?;
        self.expect("SET")?;
        Ok(Statement::Alter { table, alterations: vec![self.update()?] })
    }

    fn update(&mut self) -> Result<Alteration> {
        let assignments = self.list(|parser| {
            Ok((parser.column_name()?, parser.expect("=").and_then(|()| parser.text_of(Self::expression))?))
        })?;
        self.refuse(&["IN PARTITION"])?;
        self.expect("WHERE")?;
        Ok(Alteration::Update { assignments, condition: self.text_of(Self::expression)? })
    }

    pub(super) fn alter_table(&mut self) -> Result<Statement> {
        let table = self.table_name()?;
        self.on_cluster()?;
        if let Some((name, change)) = self.rule_change()? {
            if self.at(",") {
                return Err(not_implemented(RULE_AMONG_CHANGES));
            }
            return Ok(Statement::ChangeRule { table, name, change });
        }
        let removal = if self.eat("DELETE") {
            self.doomed_rows()?
        } else if self.eat("DROP PARTITION") {
            self.partition()?
        } else {
            return Ok(Statement::Alter {
                table,
                alterations: self.list(Self::alterations)?.into_iter().flatten().collect(),
            });
        };
        if self.at(",") {
            return Err(not_implemented("DROP PARTITION or DELETE together with another change"));
        }
        Ok(Statement::Remove { table, removal })
    }

    pub(super) fn delete(&mut self) -> Result<Statement> {
        let table = self.table_name()?;
        self.on_cluster()?;
        Ok(Statement::Remove { table, removal: self.doomed_rows()? })
    }

    pub(super) fn truncate(&mut self) -> Result<Statement> {
        self.refuse(&["ALL TABLES", "TABLES FROM", "DATABASE", "TEMPORARY"])?;
        self.eat("TABLE");
        let removal = Removal::All { if_exists: self.eat("IF EXISTS") };
        let table = self.table_name()?;
        self.on_cluster()?;
        self.eat("SYNC");
        Ok(Statement::Remove { table, removal })
    }

    fn doomed_rows(&mut self) -> Result<Removal> {
        self.refuse(&["IN PARTITION"])?;
        self.expect("WHERE")?;
        self.expression().map(Removal::Matching)
    }

    fn partition(&mut self) -> Result<Removal> {
        Ok(if self.eat("ALL") {
            Removal::All { if_exists: false }
        } else if self.eat("ID") {
            Removal::Partition(Partition::Id(self.string()?))
        } else {
            Removal::Partition(Partition::Value(self.expression()?))
        })
    }

    fn rule_change(&mut self) -> Result<Option<(String, RuleChange)>> {
        Ok(if self.eat("ADD RULE") {
            let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.name()?);
            Some((name, RuleChange::Add { text: self.text_of(Self::rule)?, if_not_exists }))
        } else if self.eat("DROP RULE") {
            let if_exists = self.eat("IF EXISTS");
            Some((self.name()?, RuleChange::Drop { if_exists }))
        } else if self.eat("MATERIALIZE RULE") {
            Some((self.name()?, RuleChange::Materialize))
        } else {
            None
        })
    }

    /// What follows a rule's name: its action, and the text of any condition.
    pub(crate) fn rule(&mut self) -> Result<(RuleAction, Option<String>)> {
        let action = if self.at("DROP WHERE") {
            self.expect("DROP").map(|()| RuleAction::Drop)?
        } else if self.eat("REMOVE") {
            RuleAction::Remove(self.list(Self::column_name)?)
        } else if self.eat("RENAME") {
            RuleAction::Rename { from: self.column_name()?, to: self.expect("TO").and_then(|()| self.column_name())? }
        } else if self.eat("SET") {
            let key = self.column_name()?;
            RuleAction::Set { key, value: self.expect("=").and_then(|()| self.text_of(Self::expression))? }
        } else if self.eat("PARSE") {
            RuleAction::Parse { key: self.column_name()?, regex: self.expect("WITH").and_then(|()| self.string())? }
        } else {
            return Err(self.expected("DROP WHERE, REMOVE, RENAME, SET or PARSE"));
        };
        Ok((action, self.eat("WHERE").then(|| self.text_of(Self::expression)).transpose()?))
    }

    /// One change, or one for each member of a Nested column.
    fn alterations(&mut self) -> Result<Vec<Alteration>> {
        if !self.eat("ADD COLUMN") {
            return self.alteration().map(|change| vec![change]);
        }
        let (if_not_exists, columns, mut place) = (self.eat("IF NOT EXISTS"), self.columns()?, self.column_place()?);
        let additions = columns.into_iter().map(|column| {
            let next = place.is_some().then(|| ColumnPlace::After(column.name.clone()));
            Alteration::AddColumn { if_not_exists, column, place: std::mem::replace(&mut place, next) }
        });
        Ok(additions.collect())
    }

    fn alteration(&mut self) -> Result<Alteration> {
        Ok(if self.eat("DROP COLUMN") {
            Alteration::DropColumn { if_exists: self.eat("IF EXISTS"), name: self.column_name()? }
        } else if self.eat("MODIFY COLUMN") {
            self.column_change()?
        } else if self.eat("RENAME COLUMN") {
            let (if_exists, from) = (self.eat("IF EXISTS"), self.column_name()?);
            Alteration::RenameColumn { if_exists, from, to: self.expect("TO").and_then(|()| self.column_name())? }
        } else if self.eat("COMMENT COLUMN") {
            let (if_exists, name, comment) = (self.eat("IF EXISTS"), self.column_name()?, Some(self.string()?));
            let column = ColumnDeclaration { name, ty: None, role: ColumnRole::Plain, comment, codec: None };
            Alteration::ModifyColumn { if_exists, column, place: None }
        } else if self.eat("MATERIALIZE COLUMN") {
            Alteration::MaterializeColumn(self.column_name()?)
        } else if self.eat("UPDATE") {
            self.update()?
        } else if self.eat("MODIFY COMMENT") {
            Alteration::SetComment(self.string()?)
        } else if self.eat("MODIFY SETTING") {
            Alteration::ModifySettings(self.list_within_change(Self::table_setting)?)
        } else if self.eat("RESET SETTING") {
            Alteration::ResetSettings(self.list_within_change(Self::name)?)
        } else if self.eat("ADD INDEX") {
            Alteration::AddIndex { if_not_exists: self.eat("IF NOT EXISTS"), index: self.index()? }
        } else if self.eat("DROP INDEX") {
            Alteration::DropIndex { if_exists: self.eat("IF EXISTS"), name: self.name()? }
        } else if self.eat("MATERIALIZE INDEX") {
            Alteration::MaterializeIndex(self.name()?)
        } else if self.eat("MODIFY TTL") {
            Alteration::SetTtl(self.text_of(Self::ttl_rules)?)
        } else if self.eat("REMOVE TTL") {
            Alteration::SetTtl(String::new())
        } else if self.eat("MATERIALIZE TTL") {
            Alteration::MaterializeTtl
        } else if self.peek().is_any(&["RULE"]) {
            return Err(not_implemented(RULE_AMONG_CHANGES));
        } else if self.token.kind == TokenKind::Word && self.peek().is_name() {
            let mut words = format!(" {}", self.peek().text);
            if self.after(self.peek()).is("BY") {
                words.push_str(" BY");
            }
            return Err(not_implemented(format!("ALTER TABLE … {}{words}", self.token.text).to_uppercase()));
        } else {
            return Err(self.expected("a change, such as ADD COLUMN, MODIFY TTL or DROP PARTITION"));
        })
    }

    /// What follows MODIFY COLUMN.
    fn column_change(&mut self) -> Result<Alteration> {
        let (if_exists, start) = (self.eat("IF EXISTS"), self.token);
        let name = self.column_name()?;
        if !self.token.is_any(&["REMOVE", "MODIFY", "RESET"]) {
            self.token = start;
            return Ok(Alteration::ModifyColumn { if_exists, column: self.column()?, place: self.column_place()? });
        }
        let mut removable = ["DEFAULT", "MATERIALIZED", "COMMENT", "CODEC"].into_iter();
        match removable.find(|property| self.eat(&format!("REMOVE {property}"))) {
            Some(property) => Ok(Alteration::RemoveFromColumn { name, property, if_exists }),
            None => {
                Err(not_implemented(format!("MODIFY COLUMN … {} {}", self.token.text, self.peek().text).to_uppercase()))
            }
        }
    }

    fn table_setting(&mut self) -> Result<Assignment> {
        let name = self.name()?;
        self.expect("=")?;
        Ok((name, self.string().or_else(|_| self.text_of(Self::expression))?))
    }

    fn column_place(&mut self) -> Result<Option<ColumnPlace>> {
        if self.eat("FIRST") {
            return Ok(Some(ColumnPlace::First));
        }
        self.eat("AFTER").then(|| self.column_name().map(ColumnPlace::After)).transpose()
    }
}
