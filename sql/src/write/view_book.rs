//! Which materialized views read each table, and where their rows go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use grainlog_engine::{Engine, RowPolicy, Table, TableName};
use grainlog_types::Result;
use parking_lot::RwLock;

use crate::User;
use crate::error::{bad_arguments, not_implemented};
use crate::view_definition::ViewDefinition;

/// The table that takes the rows which are written to a name.
pub(crate) struct Destination {
    pub table: Arc<Table>,
    /// The materialized views on the way, and then the table. A view that reads any of them sees the rows.
    pub names: Vec<TableName>,
}

impl Destination {
    pub(crate) fn of(engine: &Engine, mut table: Arc<Table>) -> Result<Self> {
        let mut names = Vec::new();
        loop {
            let (name, schema) = (table.name(), table.schema());
            if names.contains(&name) {
                return Err(bad_arguments(format!("The view `{}` leads into a cycle", name.table)));
            }
            names.push(name.clone());
            if schema.row_policy != RowPolicy::Refuse {
                return Ok(Self { table, names });
            }
            let target = ViewDefinition::stored_in(&schema)?.and_then(|view| view.target());
            let target =
                target.ok_or_else(|| not_implemented(format!("Writing to a view, such as `{}`,", name.table)))?;
            table = engine.table(&target.database, &target.table)?;
        }
    }
}

pub(crate) struct MaterializedView {
    pub name: TableName,
    pub definition: ViewDefinition,
    /// An error if its target has been dropped, or cannot be opened.
    pub destination: Result<Destination>,
}

impl MaterializedView {
    /// Whether a user may be told why it fails. The cause can name or quote whatever the view reads.
    pub(crate) fn is_explained_to(&self, user: &User) -> bool {
        user.sees_all_rows() && self.definition.is_shown_to(user)
    }
}

/// All materialized views at one moment.
#[derive(Default)]
pub(crate) struct Views {
    by_source: BTreeMap<TableName, Vec<MaterializedView>>,
    /// The engine's count when they were sought. `None` before the first search.
    catalog_changes: Option<u64>,
}

impl Views {
    pub(crate) fn is_empty(&self) -> bool {
        self.by_source.is_empty()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &MaterializedView> {
        self.by_source.values().flatten()
    }

    pub(crate) fn reading(&self, source: &TableName) -> &[MaterializedView] {
        self.by_source.get(source).map_or(&[], Vec::as_slice)
    }

    /// Whether rows that go to these names come to `goal`, by any views but the one named `ignored`.
    pub(crate) fn lead_to(&self, mut names: Vec<TableName>, goal: &TableName, ignored: &TableName) -> bool {
        let mut seen = BTreeSet::new();
        while let Some(name) = names.pop() {
            for view in self.reading(&name).iter().filter(|view| view.name != *ignored && !seen.contains(&name)) {
                names.extend([view.name.clone()].into_iter().chain(view.definition.target()));
                names.extend(view.destination.iter().flat_map(|destination| destination.names.clone()));
            }
            seen.insert(name);
        }
        seen.contains(goal)
    }
}

/// A view's definition never changes, so the views are sought again only when the catalog has changed.
#[derive(Default)]
pub(super) struct ViewBook(RwLock<Arc<Views>>);

impl ViewBook {
    pub(super) fn current(&self, engine: &Engine) -> Result<Arc<Views>> {
        let (catalog_changes, known) = (Some(engine.catalog_changes()), self.0.read().clone());
        if known.catalog_changes == catalog_changes {
            return Ok(known);
        }
        let mut views = Views { by_source: BTreeMap::new(), catalog_changes };
        for table in engine.open_tables() {
            let Some(definition) = ViewDefinition::stored_in(&table.schema())? else { continue };
            let Some(source) = definition.source() else { continue };
            let view = MaterializedView { name: table.name(), definition, destination: Destination::of(engine, table) };
            views.by_source.entry(source).or_default().push(view);
        }
        let views = Arc::new(views);
        *self.0.write() = views.clone();
        Ok(views)
    }

    /// Lets go of the tables, of which some may have been dropped.
    pub(super) fn forget(&self) {
        *self.0.write() = Arc::default();
    }
}
