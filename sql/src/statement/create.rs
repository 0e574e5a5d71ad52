//! CREATE TABLE and CREATE VIEW. A table gets its name only once it has its first rows, so a crash leaves all or nothing.

use std::sync::Arc;

use grainlog_engine::{ColumnRole, RowPolicy, SEQ_NAME, Table, TableName, UnlistedTable};
use grainlog_types::{Error, ErrorCode, Field, Result};

use super::select;
use crate::bind::{bind_new_view, bind_query, bind_source};
use crate::context::Context;
use crate::error::{bad_arguments, not_implemented};
use crate::schema::{asterisk, field_of};
use crate::syntax::Parser;
use crate::syntax::ast::{self, Assignment, ColumnDeclaration, CreateTable, IfTaken, Query, SourceKind, TableKind};
use crate::table::{create_statement, schema_of};
use crate::view_definition::ViewDefinition;
use crate::write::{BoundTable, Destination, TableVersion, fill_unlisted, refuse_system, writable_column};
use crate::{Rights, Written, system};

pub(super) fn create(mut create: CreateTable, parameters: &[Assignment], context: &Context) -> Result<Written> {
    let (engine, name) = (&context.database.engine, context.full_name(&create.name));
    refuse_system(&name.database)?;
    context.database.require_database(&name.database, &context.user)?;
    if create.if_taken != IfTaken::Replace && engine.has_table(&name) {
        let TableName { database, table } = name;
        let taken = Err(grainlog_engine::Error::TableExists { database, table }.into());
        return if create.if_taken == IfTaken::Skip { Ok(Written::default()) } else { taken };
    }
    if let Some(model) = create.model.take() {
        follow_model(&mut create, model, context)?;
    }
    let (query, mut view) = (create.query.take(), None);
    if let Some((query, text)) = &query {
        let fields = match create.kind {
            TableKind::Table => bind_query(context, query)?.plan.fields(),
            _ => define_view(&create, (query, text), parameters, view.insert(ViewDefinition::default()), context)?,
        };
        if create.columns.is_empty() {
            create.columns = fields.iter().cloned().map(plain_column).collect();
        } else if create.kind == TableKind::View {
            require_columns(create.columns.iter().map(|column| &column.name), &fields)?;
        } else if create.kind == TableKind::MaterializedView(None) {
            let schema = schema_of(&create, None)?;
            require_room(&fields, |name| writable_column(&schema, name).is_some())?;
        }
    }
    let table = engine.create_unlisted(name, schema_of(&create, view.clone())?)?;
    let list = |table: UnlistedTable<'_>| match table.list(create.if_taken == IfTaken::Replace) {
        Err(grainlog_engine::Error::TableExists { .. }) if create.if_taken == IfTaken::Skip => Ok(()),
        listed => Ok(listed.inspect(|()| context.database.writer.forget_dropped_tables())?),
    };
    match (query.filter(|_| create.is_populated), view) {
        (Some((query, _)), Some(view)) => populate(table, &view, &query, list, context),
        (Some((query, _)), None) => {
            let written = fill_by_position(table.table(), &query, context)?;
            list(table).map(|()| written)
        }
        (None, _) => list(table).map(|()| Written::default()),
    }
}

fn plain_column(Field { name, ty }: Field) -> ColumnDeclaration {
    ColumnDeclaration { name, ty: Some(ty), role: ColumnRole::Plain, comment: None, codec: None }
}

/// `CREATE TABLE … AS model`. What the statement says itself comes before what the model has.
fn follow_model(create: &mut CreateTable, model: ast::TableName, context: &Context) -> Result<()> {
    let is_stored = context.database_of(&model) != system::DATABASE;
    let schema = is_stored.then(|| context.table_or_view(&model)).transpose()?.map(|table| table.schema());
    let Some(schema) = schema.filter(|schema| schema.row_policy != RowPolicy::Refuse) else {
        create.columns = bind_source(context, &SourceKind::Table(model))?.into_iter().map(plain_column).collect();
        return Ok(());
    };
    let statement = create_statement(context.database_of(&model), &model.table, &schema)?;
    let Some(model) = Parser::new(&statement, &[]).create()? else { return Ok(()) };
    create.columns = model.columns;
    let keeps_engine = create.engine.is_none();
    if create.engine.get_or_insert(model.engine.unwrap_or_default()).is_merge_tree() {
        let keeps_order = create.order_by.is_none() && create.primary_key.is_none();
        if keeps_order {
            (create.order_by, create.primary_key) = (model.order_by, model.primary_key);
        }
        create.partition_by = create.partition_by.take().or(model.partition_by);
        create.indexes = model.indexes;
        // A copy with an engine of its own may be meant to outlive the model's rows.
        if keeps_engine {
            create.ttl = create.ttl.take().or(model.ttl);
            create.settings.splice(..0, model.settings);
        }
    }
    Ok(())
}

/// Fills in `view`, and gives the columns of its query.
fn define_view(
    create: &CreateTable,
    (query, text): (&Query, &str),
    parameters: &[Assignment],
    view: &mut ViewDefinition,
    context: &Context,
) -> Result<Vec<Field>> {
    let (engine, own_name) = (&context.database.engine, context.full_name(&create.name));
    (view.query, view.database) = (text.to_owned(), context.current_database.clone());
    view.parameters = parameters.iter().filter(|(name, _)| text.contains(name)).cloned().collect();
    view.has_declared_columns = !create.columns.is_empty();
    view.only.clone_from(&context.user.only);
    view.maker = (!view.only.is_empty()).then(|| context.user.name.clone());
    // It can make every write to its source fail. This is checked only now, so that a shipper's IF NOT EXISTS passes.
    if matches!(create.kind, TableKind::MaterializedView(_)) {
        context.user.require(Rights::Admin, "make a materialized view")?;
        context.user.require_no_row_filter("make a materialized view")?;
    }
    // Binding may run a subquery, whose error could quote a row.
    let binding = Context { user: context.user.clone(), ..context.for_view(view) };
    let fields = bind_new_view(&binding, view, query)?;
    // In the order in which the query names them, with those behind its views.
    let tables = binding.snapshots.into_inner();
    let cycle = || bad_arguments(format!("The view `{}` would lead into a cycle", own_name.table));
    if tables.iter().any(|(name, _)| TableName::new(&name.database, &name.table) == own_name) {
        return Err(cycle());
    }
    let TableKind::MaterializedView(target) = &create.kind else { return Ok(fields) };
    let no_source = || not_implemented("A materialized view whose query does not start from a stored table");
    let (source, _) = tables.first().filter(|(name, _)| name.database != system::DATABASE).ok_or_else(no_source)?;
    context.destination_of(engine.table(&source.database, &source.table)?).map_err(|_| no_source())?;
    view.source = Some((source.database.clone(), source.table.clone()));
    let mut written = vec![own_name.clone()];
    if let Some(target) = target {
        if create.is_populated {
            return Err(bad_arguments("POPULATE cannot go with TO. Add the earlier rows with INSERT … SELECT"));
        }
        let destination = context.destination_of(context.table_or_view(target)?)?;
        if destination.names.contains(&own_name) {
            return Err(cycle());
        }
        require_room(&fields, |name| writable_column(&destination.table.schema(), name).is_some())?;
        view.target = Some((context.database_of(target).to_owned(), target.table.clone()));
        written.extend(destination.names);
    }
    let source = TableName::new(&source.database, &source.table);
    if context.database.writer.views()?.lead_to(written, &source, &own_name) { Err(cycle()) } else { Ok(fields) }
}

fn require_columns<'a>(mut declared: impl Iterator<Item = &'a String>, fields: &[Field]) -> Result<()> {
    declared.find(|name| fields.iter().all(|field| field.name != **name)).map_or(Ok(()), |name| {
        Err(Error::new(ErrorCode::NoSuchColumnInTable, format!("The view's query gives no column `{name}`")))
    })
}

/// A column with a wrong name would otherwise leave the table's own column at its default, and nobody told.
fn require_room(fields: &[Field], is_writable: impl Fn(&str) -> bool) -> Result<()> {
    for (position, Field { name, .. }) in fields.iter().enumerate() {
        if fields[..position].iter().any(|earlier| earlier.name == *name) {
            return Err(Error::new(ErrorCode::DuplicateColumn, format!("The view's query gives `{name}` twice")));
        } else if !is_writable(name) {
            let message = format!("The view's table has no column `{name}` to write to. Name the value with AS");
            return Err(Error::new(ErrorCode::ThereIsNoColumn, message));
        }
    }
    Ok(())
}

fn fill_by_position(table: &Arc<Table>, query: &Query, context: &Context) -> Result<Written> {
    let (schema, (mut fields, blocks)) = (table.schema(), select::run(query, context)?);
    let names = Vec::from_iter(asterisk(&schema).map(|id| field_of(&schema, id).name));
    if names.len() != fields.len() {
        let message = format!("The table has {} columns, and its SELECT {}", names.len(), fields.len());
        return Err(Error::new(ErrorCode::NumberOfColumnsDoesntMatch, message));
    }
    fields.iter_mut().zip(names).for_each(|(field, name)| field.name = name);
    fill(table, (fields, blocks))
}

fn fill(table: &Arc<Table>, (fields, blocks): (Vec<Field>, crate::execute::Blocks)) -> Result<Written> {
    let (bound, mut written) = (BoundTable::new(TableVersion::current("", table.clone()))?, Written::default());
    for block in blocks {
        written += fill_unlisted(&bound, &fields, block?)?;
    }
    Ok(written)
}

/// Gives the view each row of its source once: first those that are there, and then, with writers held back until it is
/// listed, those that came meanwhile.
fn populate(
    table: UnlistedTable<'_>,
    view: &ViewDefinition,
    query: &Query,
    list: impl FnOnce(UnlistedTable<'_>) -> Result<()>,
    context: &Context,
) -> Result<Written> {
    let (engine, name) = (&context.database.engine, view.source().unwrap_or_else(|| table.table().name()));
    let source = Destination::of(engine, engine.table(&name.database, &name.table)?)?.table;
    let fill_where = |condition: String| {
        let (mut context, name) = (context.for_view(view), source.name());
        context.settings.table_filters = vec![(format!("{}.{}", name.database, name.table), condition)];
        fill(table.table(), select::run(query, &context)?)
    };
    // A merge could add a later row to an earlier one, so sums are all read in one go.
    let first_end = if source.schema().row_policy.sums() { 0 } else { source.commit_with_parcels()? };
    let mut written = Written::default();
    if first_end > 0 {
        written += fill_where(format!("{SEQ_NAME} < {first_end}"))?;
    }
    let _no_writes = context.memory.while_blocked(|| context.database.writer.rules.stop_writes());
    if source.commit_with_parcels()? > first_end {
        written += fill_where(format!("{SEQ_NAME} >= {first_end}"))?;
    }
    list(table).map(|()| written)
}
