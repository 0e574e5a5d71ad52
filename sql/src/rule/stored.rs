//! MATERIALIZE RULE: a rule for the rows that were stored before it was added.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::UInt64Type;
use grainlog_engine::{Batch, ColumnRole, OpaqueCondition, ReadProgress, ReadRequest, Table, TableSchema, Transform};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Predicate};
use grainlog_types::{Block, Error, ErrorCode, Result};

use super::actions::Outcome;
use super::book::stored_rules;
use super::rows::KeyedRows;
use super::{Action, Rule, RuleBook, RuleCounts};
use crate::error::bad_arguments;
use crate::table::{Definition, DerivedColumns, StoredRule};

/// All of it happens, or none. Gives how many rows it has changed or removed.
pub(crate) fn materialize(
    book: &RuleBook,
    table: &Arc<Table>,
    name: &str,
    progress: &Arc<ReadProgress>,
) -> Result<u64> {
    let (rules, stored) = (book.of(table)?, stored_rules(&table.schema())?);
    let stored = &stored[StoredRule::position(&stored, name)?];
    let rule =
        rules.iter().find(|rule| (&rule.name, &rule.text) == (&stored.name, &stored.text)).ok_or_else(altered)?;
    // On stored rows, a rule that no longer suits its keys' types would do only harm.
    rule.check(&table.schema())?;
    let mut pass = StoredPass {
        rule: rule.clone(),
        first_seq: stored.first_seq,
        schema: table.schema(),
        inputs: vec![ColumnId::SEQ],
    };
    pass.find_inputs(table)?;

    let counts = if matches!(rule.action, Action::Drop) {
        let (schema, predicate) = (pass.schema.clone(), Predicate::And(vec![pass.is_earlier(), Predicate::Opaque(0)]));
        let rows_changed =
            table.delete(&schema, ReadRequest::new(Vec::new(), predicate), vec![Arc::new(pass)], progress)?;
        RuleCounts { rows_changed, ..RuleCounts::default() }
    } else {
        let (counts, changed) = pass.rehearse(table, progress)?;
        if !changed.is_empty() {
            rewrite(table, pass, changed, progress)?;
        }
        counts
    };
    let rows = counts.rows_changed;
    rule.counts.lock().add(counts);
    Ok(rows)
}

fn altered() -> Error {
    bad_arguments("The table was altered meanwhile. Run the statement again")
}

/// A rule, and what it reads of stored rows.
struct StoredPass {
    rule: Arc<Rule>,
    /// The rows from this one on have been through the rule.
    first_seq: u64,
    schema: Arc<TableSchema>,
    /// `_seq` is the first.
    inputs: Vec<ColumnId>,
}

impl StoredPass {
    fn is_earlier(&self) -> Predicate {
        Predicate::Column(ColumnId::SEQ, ColumnTest::Compare(Comparison::Less, Literal::Int(self.first_seq.into())))
    }

    /// `block` has the inputs, of the types that `schema` gives them.
    fn run<'a>(
        &self,
        table: Option<&'a Table>,
        schema: &Arc<TableSchema>,
        block: &Block,
    ) -> Result<(KeyedRows<'a>, Outcome)> {
        let numbers = block.columns[0].as_primitive::<UInt64Type>().values();
        let is_earlier = BooleanBuffer::collect_bool(block.rows, |row| numbers[row] < self.first_seq);
        let mut rows =
            KeyedRows::of_engine(table, schema.clone(), Batch::dense(self.inputs.clone(), block.clone()), &[])?;
        table.map_or(Ok(()), |table| rows.adopt(table.schema()))?;
        self.rule.run_on(&mut rows, &is_earlier).map(|outcome| (rows, outcome))
    }

    /// Those that the rule asks for even of no rows.
    fn find_inputs(&mut self, table: &Table) -> Result<()> {
        let none = Block::new(vec![grainlog_types::ColumnType::UInt64.defaults(0)]);
        let read = self.run(None, &table.schema(), &none)?.0.read;
        self.schema = table.schema();
        self.add_inputs(read);
        Ok(())
    }

    fn add_inputs(&mut self, ids: impl IntoIterator<Item = ColumnId>) {
        for id in ids {
            if !self.inputs.contains(&id) && self.schema.column(id).is_some() {
                self.inputs.push(id);
            }
        }
    }

    /// Runs the rule and stores nothing, so that the table has every column that it needs before any part is written.
    /// Returns what it did, and which columns it changed.
    fn rehearse(&mut self, table: &Table, progress: &Arc<ReadProgress>) -> Result<(RuleCounts, BTreeSet<ColumnId>)> {
        table.commit_all()?;
        loop {
            let (snapshot, mut counts) = (table.snapshot(), RuleCounts::default());
            let (mut read, mut changed) = (BTreeSet::new(), BTreeSet::new());
            for block in
                snapshot.read(ReadRequest::new(self.inputs.clone(), self.is_earlier()), Vec::new(), progress.clone())?
            {
                let (mut rows, outcome) = self.run(Some(table), snapshot.schema(), &block?)?;
                read.append(&mut rows.read);
                changed.append(&mut rows.changed);
                counts.add(outcome.counts());
            }
            // Which keys a message has shows only in the rows.
            let has_missed = read.iter().any(|id| !self.inputs.contains(id) && snapshot.schema().column(*id).is_some());
            self.schema = table.schema();
            self.add_inputs(read);
            if !has_missed {
                return Ok((counts, changed));
            }
        }
    }
}

impl OpaqueCondition for StoredPass {
    fn columns(&self) -> &[ColumnId] {
        &self.inputs
    }

    fn evaluate(&self, block: &Block) -> Result<BooleanArray> {
        self.run(None, &self.schema, block).map(|(_, outcome)| BooleanArray::new(outcome.changed, None))
    }
}

fn rewrite(
    table: &Table,
    mut pass: StoredPass,
    changed: BTreeSet<ColumnId>,
    progress: &Arc<ReadProgress>,
) -> Result<()> {
    Ok(table.migrate(progress, |schema| {
        let type_of = |schema: &TableSchema, id| schema.column(id).map(|column| column.ty.clone());
        if pass.inputs.iter().any(|&id| type_of(schema, id) != type_of(&pass.schema, id)) {
            return Err(altered());
        }
        Definition::change_rules(schema, |rules| {
            let position = StoredRule::position(rules, &pass.rule.name)?;
            let stored =
                Some(&mut rules[position]).filter(|stored| stored.first_seq == pass.first_seq).ok_or_else(altered)?;
            // A second pass would hash a hash, or undo a later rule. Only REMOVE can do no harm.
            if !matches!(pass.rule.action, Action::Remove(_)) {
                stored.first_seq = 0;
            }
            Ok(())
        })?;
        pass.schema = Arc::new(schema.clone());
        let derived = DerivedColumns::bind(&pass.schema)?.following(&changed);
        let outputs: BTreeSet<_> = changed.iter().copied().chain(derived.ids()).collect();
        pass.add_inputs(outputs.iter().copied().chain(derived.inputs()));
        Ok(Some(Box::new(RuleRewrite { pass, derived, outputs: outputs.into_iter().collect() })))
    })?)
}

struct RuleRewrite {
    pass: StoredPass,
    /// The columns that are computed from those that change, and those among them that have a DEFAULT.
    derived: DerivedColumns,
    outputs: Vec<ColumnId>,
}

impl Transform for RuleRewrite {
    fn inputs(&self) -> &[ColumnId] {
        &self.pass.inputs
    }

    fn outputs(&self) -> &[ColumnId] {
        &self.outputs
    }

    fn is_for_unstored_rows(&self) -> bool {
        false
    }

    fn apply(&self, block: &Block) -> Result<Vec<ArrayRef>> {
        let (schema, (mut rows, outcome)) = (&self.pass.schema, self.pass.run(None, &self.pass.schema, block)?);
        if rows.changed.iter().any(|id| !self.outputs.contains(id)) {
            return Err(Error::new(
                ErrorCode::Aborted,
                "The rule gave other values than when it was tried. Run the statement again",
            ));
        }
        let (mut batch, mut defaulted) = (Batch::dense(self.pass.inputs.clone(), block.clone()), Vec::new());
        for (id, values) in self.pass.inputs.iter().zip(&mut batch.block.columns) {
            let Some(column) = schema.column(*id) else { continue };
            if matches!(column.role, ColumnRole::Materialized(_) | ColumnRole::Hidden(_)) {
                defaulted.push((*id, outcome.touched()));
            } else if rows.changed.contains(id) {
                let listed = BooleanArray::new(rows.listed(*id), None);
                *values = zip(&listed, &rows.column(*id, &column.ty)?, &column.ty.defaults(block.rows))?;
                defaulted.push((*id, !listed.values()));
            }
        }
        let batch = self.derived.fill(batch, &defaulted)?;
        let position = |id| batch.columns.iter().position(|given| given == id);
        Ok(self.outputs.iter().filter_map(position).map(|at| batch.block.columns[at].clone()).collect())
    }
}
