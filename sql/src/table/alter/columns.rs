//! ADD COLUMN, DROP COLUMN and MODIFY COLUMN.

use std::sync::Arc;

use grainlog_engine::{ColumnRole, ColumnSchema, IndexKind, RowPolicy};
use grainlog_index::ColumnId;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::Draft;
use super::retype::{Retype, sibling_name};
use crate::bind::{bind_table_expression, named_columns};
use crate::error::{bad_arguments, not_implemented};
use crate::limits;
use crate::schema::{asterisk, unknown_column};
use crate::syntax::ast::{ColumnDeclaration, ColumnPlace};
use crate::table::DerivedColumns;
use crate::table::create::{declared_type, refuse_taken_name};
use crate::table::siblings::as_member;
use crate::table::ttl::earliest_expiry;

impl Draft {
    pub(super) fn has_column(&self, name: &str) -> bool {
        self.schema.column_named(name).is_some()
    }

    /// The name of a Nested column counts too.
    pub(super) fn has_column_or_members(&self, name: &str) -> bool {
        self.has_column(name) || self.schema.declared_columns().any(|column| is_member_of(column, name))
    }

    pub(super) fn column(&self, name: &str) -> Result<ColumnSchema> {
        self.schema.column_named(name).cloned().ok_or_else(|| unknown_column(&self.schema, name))
    }

    pub(super) fn change(&mut self, id: ColumnId, change: impl FnOnce(&mut ColumnSchema)) {
        Arc::make_mut(&mut self.schema).change_column(id, change);
    }

    /// It is indexed as a column that ingest adds is.
    fn push_column(&mut self, name: &str, ty: ColumnType, role: ColumnRole) -> Result<ColumnId> {
        refuse_taken_name(&self.schema, name)?;
        Ok(Arc::make_mut(&mut self.schema).add_column(name, ty, role, vec![IndexKind::Automatic]))
    }

    pub(super) fn add_column(&mut self, declared: &ColumnDeclaration, place: Option<&ColumnPlace>) -> Result<()> {
        let id = self.push_column(&declared.name, declared_type(declared, &self.schema)?, declared.role.clone())?;
        self.annotate(id, declared, place)?;
        let added = self.column(&declared.name)?;
        if let Some((family, _)) = as_member(&added).filter(|_| added.role == ColumnRole::Plain)
            && let Some(sibling) =
                self.schema.declared_columns().find(|it| it.id != id && it.is_stored() && is_member_of(it, family))
        {
            self.rewrite.follow_sibling(&added, sibling);
        }
        self.derive(&[id])
    }

    pub(super) fn drop_column(&mut self, name: &str) -> Result<()> {
        let members = Vec::from_iter(self.schema.declared_columns().filter(|it| is_member_of(it, name)).cloned());
        if !self.has_column(name) && !members.is_empty() {
            return members.iter().try_for_each(|member| self.drop_column(&member.name));
        }
        let id = self.column(name)?.id;
        let refuse = |why: &str| Err(Error::new(ErrorCode::IllegalColumn, format!("Cannot drop `{name}`: {why}")));
        let indexes = self.definition.indexes()?;
        let indexes = indexes.iter().flat_map(|index| {
            index.key.members.iter().map(|text| (format!("the index `{}`", index.name), text.as_str()))
        });
        let expiry = earliest_expiry(&self.definition.ttl_rules()?);
        let ttl = expiry.as_deref().map(|text| ("the TTL".to_owned(), text));
        let columns = self.schema.declared_columns().filter_map(|column| match &column.role {
            // What is hidden for an index or the TTL is found before this.
            ColumnRole::Hidden(text) => Some(("the table's key or partition".to_owned(), text.as_str())),
            role => Some((format!("the column `{}`", column.name), role.expression().filter(|text| !text.is_empty())?)),
        });
        for (reader, text) in indexes.chain(ttl).chain(columns) {
            if self.reads(text, &[id])? {
                return refuse(&format!("{reader} reads it"));
            }
        }
        if matches!(&self.schema.row_policy, RowPolicy::Sum(summed) if summed.contains(&id)) {
            return refuse("the table's engine names it");
        }
        if asterisk(&self.schema).all(|other| other == id) {
            return refuse("a table needs at least one column that an INSERT can give");
        }
        Arc::make_mut(&mut self.schema).remove_column(id);
        self.definition.forget_column(name);
        Ok(())
    }

    /// What the declaration leaves out stays as it is.
    pub(super) fn modify_column(&mut self, declared: &ColumnDeclaration, place: Option<&ColumnPlace>) -> Result<()> {
        let old = self.column(&declared.name)?;
        let ty = declared.ty.clone().unwrap_or_else(|| old.ty.clone());
        let role = if declared.role == ColumnRole::Plain { old.role.clone() } else { declared.role.clone() };
        if role.is_stored() != old.is_stored() {
            return Err(not_implemented("Changing a stored column to ALIAS or EPHEMERAL, or back,"));
        }
        if matches!((&old.role, &role), (ColumnRole::Plain | ColumnRole::Default(_), ColumnRole::Materialized(_))) {
            let message = format!(
                "Making `{}` MATERIALIZED would overwrite the values written to it. Drop it and add it again, or give it a DEFAULT",
                old.name
            );
            return Err(Error::new(ErrorCode::IllegalColumn, message));
        }
        limits::check_type(&ty)?;
        self.change(old.id, |column| (column.ty, column.role) = (ty.clone(), role.clone()));
        if declared.ty.is_some() {
            self.change(old.id, ColumnSchema::declare);
        }
        self.annotate(old.id, declared, place)?;
        let is_retyped = ty.base() != old.ty.base() || ty.is_nullable() != old.ty.is_nullable();
        // Queries read a MATERIALIZED column in place of its expression, so the two must never part.
        if (matches!(role, ColumnRole::Materialized(_)) || !role.is_stored()) && (is_retyped || role != old.role) {
            self.derive(&[old.id])?;
        } else if is_retyped {
            self.retype(old.clone(), ty)?;
        } else {
            return Ok(());
        }
        let sibling = self.schema.column_named(&sibling_name(&old.name)).map(|sibling| sibling.id);
        self.update_readers([old.id].into_iter().chain(sibling).collect())
    }

    /// `property` is the keyword that declared it.
    pub(super) fn remove_from_column(&mut self, name: &str, property: &str) -> Result<()> {
        let column = self.column(name)?;
        let notes = self.definition.columns.entry(name.to_owned()).or_default();
        match (property, &column.role) {
            ("DEFAULT", ColumnRole::Default(_)) | ("MATERIALIZED", ColumnRole::Materialized(_)) => {
                self.change(column.id, |column| column.role = ColumnRole::Plain);
            }
            ("COMMENT", _) if !notes.comment.is_empty() => notes.comment.clear(),
            ("CODEC", _) if !notes.codec.is_empty() => notes.codec.clear(),
            _ => return Err(bad_arguments(format!("Column `{name}` has no {property} to remove"))),
        }
        Ok(())
    }

    fn retype(&mut self, old: ColumnSchema, ty: ColumnType) -> Result<()> {
        let name = sibling_name(&old.name);
        if !self.has_column(&name) && self.misfitting.contains(&old.id) {
            self.push_column(&name, ColumnType::String.nullable(), ColumnRole::Plain)?;
        }
        let sibling = self.schema.column_named(&name).filter(|sibling| {
            *sibling.ty.base() == ColumnType::String && sibling.ty.is_nullable() && sibling.role == ColumnRole::Plain
        });
        let default = DerivedColumns::bind(&self.schema)?.only(&[old.id]);
        self.rewrite.retype(Retype::new(old, ty, sibling.map(|sibling| sibling.id), default)?);
        Ok(())
    }

    /// Has every stored expression computed anew that reads these columns, however indirectly.
    pub(super) fn update_readers(&mut self, mut changed: Vec<ColumnId>) -> Result<()> {
        let given = changed.len();
        loop {
            let known = changed.len();
            for column in self.schema.clone().declared_columns() {
                let (ColumnRole::Materialized(text) | ColumnRole::Hidden(text) | ColumnRole::Alias(text)) =
                    &column.role
                else {
                    continue;
                };
                let bound = bind_table_expression(text, &self.schema)?;
                if bound.is_repeatable && !changed.contains(&column.id) && self.reads(text, &changed)? {
                    changed.push(column.id);
                    if matches!(column.role, ColumnRole::Hidden(_)) {
                        self.change(column.id, |column| column.ty = bound.expr.ty().clone());
                    }
                }
            }
            if changed.len() == known {
                return self.derive(&changed[given..]);
            }
        }
    }

    fn reads(&self, text: &str, columns: &[ColumnId]) -> Result<bool> {
        Ok(named_columns(text, &self.schema)?.iter().any(|named| columns.contains(named)))
    }

    fn annotate(&mut self, id: ColumnId, declared: &ColumnDeclaration, place: Option<&ColumnPlace>) -> Result<()> {
        self.definition.note_column(declared);
        let after = match place {
            None => return Ok(()),
            Some(ColumnPlace::First) => None,
            Some(ColumnPlace::After(name)) => Some(self.column(name)?.id),
        };
        Arc::make_mut(&mut self.schema).move_column(id, after);
        Ok(())
    }
}

fn is_member_of(column: &ColumnSchema, nested: &str) -> bool {
    !column.is_hidden() && as_member(column).is_some_and(|(family, _)| family == nested)
}
