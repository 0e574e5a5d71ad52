//! Accumulators that take a list in each row, and feed its items to another function's.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, LargeBinaryArray, ListArray, StructArray, UInt32Array, new_empty_array,
};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Fields};
use arrow::error::ArrowError;
use datafusion_common::{Result, internal_err};
use datafusion_expr::{AggregateUDF, EmitTo, GroupsAccumulator};
use datafusion_physical_expr::aggregate::AggregateFunctionExpr;
use foldhash::fast::RandomState;
use hashbrown::HashMap;

use crate::aggregate::grouped::{self, for_many_groups};

pub(super) fn list_of(offsets: OffsetBuffer<i32>, items: ArrayRef) -> Result<ArrayRef, ArrowError> {
    let item = Field::new_list_field(items.data_type().clone(), true);
    Ok(Arc::new(ListArray::try_new(Arc::new(item), offsets, items, None)?))
}

/// Each key, as bytes that sort as it does, with what belongs to it.
pub(super) fn entries_of(keys: ArrayRef, values: Vec<ArrayRef>) -> Result<ArrayRef, ArrowError> {
    let members = entry_members(values.iter().map(|column| column.data_type().clone()));
    Ok(Arc::new(StructArray::try_new(members, [vec![keys], values].concat(), None)?))
}

fn entry_members(values: impl IntoIterator<Item = DataType>) -> Fields {
    let types = [DataType::LargeBinary].into_iter().chain(values);
    types.enumerate().map(|(at, ty)| Field::new(at.to_string(), ty, true)).collect()
}

/// The items of the lists that count, and the group of each.
fn items_of(lists: &ArrayRef, groups: &[usize], filter: Option<&BooleanArray>) -> Result<(ArrayRef, Vec<usize>)> {
    let (lists, mut positions, mut of_items) = (lists.as_list::<i32>(), Vec::new(), Vec::new());
    for (row, (ends, &group)) in lists.value_offsets().windows(2).zip(groups).enumerate() {
        if lists.is_valid(row) && filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row)) {
            positions.extend(ends[0] as u32..ends[1] as u32);
            of_items.resize(positions.len(), group);
        }
    }
    let items = lists.values();
    let are_all = positions.len() == items.len();
    Ok((if are_all { items.clone() } else { take(items, &UInt32Array::from(positions), None)? }, of_items))
}

pub(super) fn over_elements(plain: Arc<AggregateFunctionExpr>) -> Result<Arc<AggregateUDF>> {
    let (result, states) = (plain.field().data_type().clone(), plain.state_fields()?);
    Ok(grouped::function(result, states, move || Ok(Box::new(OverElements(for_many_groups(plain.clone())?)))))
}

struct OverElements(Box<dyn GroupsAccumulator>);

impl GroupsAccumulator for OverElements {
    fn update_batch(
        &mut self,
        lists: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        let (items, groups) = items_of(&lists[0], groups, filter)?;
        // Without a filter, DataFusion takes it that every group has had a value, which one of empty arrays has not.
        let all = BooleanArray::new(BooleanBuffer::new_set(items.len()), None);
        self.0.update_batch(&[items], &groups, Some(&all), count)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.0.merge_batch(states, groups, count)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.0.state(emit_to)
    }

    fn convert_to_state(&self, _: &[ArrayRef], _: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        internal_err!("Rows are always grouped before they are handed on")
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        self.0.evaluate(emit_to)
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}

/// Its state and its result are lists of [`entries_of`], in the order of the keys.
pub(super) fn by_key(plain: Arc<AggregateFunctionExpr>) -> Result<Arc<AggregateUDF>> {
    let lists = |types: Vec<DataType>| DataType::new_list(DataType::Struct(entry_members(types)), true);
    let states = lists(plain.state_fields()?.iter().map(|state| state.data_type().clone()).collect());
    let result = lists(vec![plain.field().data_type().clone()]);
    Ok(grouped::function(result, vec![Arc::new(Field::new("state", states, true))], move || {
        let totals = for_many_groups(plain.clone())?;
        Ok(Box::new(ByKey { plain: plain.clone(), totals, keys: Vec::new(), key_count: 0, key_bytes: 0 }))
    }))
}

struct ByKey {
    plain: Arc<AggregateFunctionExpr>,
    /// It has a group for each key of each of ours.
    totals: Box<dyn GroupsAccumulator>,
    /// For each of our groups, its keys with their groups in `totals`.
    keys: Vec<HashMap<Vec<u8>, usize, RandomState>>,
    key_count: usize,
    key_bytes: usize,
}

impl ByKey {
    /// The columns that follow the key in the entries, and each entry's group in `totals`.
    fn entries(
        &mut self,
        lists: &ArrayRef,
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<(Vec<ArrayRef>, Vec<usize>)> {
        let (entries, mut groups) = items_of(lists, groups, filter)?;
        let columns = entries.as_struct().columns();
        self.keys.resize_with(count, HashMap::default);
        for (group, key) in groups.iter_mut().zip(columns[0].as_binary::<i64>().iter().flatten()) {
            *group = *self.keys[*group].entry_ref(key).or_insert(self.key_count);
            if *group == self.key_count {
                // A table is about half full.
                self.key_bytes += key.len() + 2 * size_of::<(Vec<u8>, usize)>();
                self.key_count += 1;
            }
        }
        Ok((columns[1..].to_vec(), groups))
    }

    /// `totals` has a row for each group of `self.totals`.
    fn lists(&mut self, emit_to: EmitTo, totals: &[ArrayRef]) -> Result<ArrayRef> {
        if emit_to != EmitTo::All {
            return internal_err!("Groups are always handed on together");
        }
        let (groups, mut entries) = (std::mem::take(&mut self.keys), Vec::with_capacity(self.key_count));
        (self.key_count, self.key_bytes) = (0, 0);
        for keys in &groups {
            let first = entries.len();
            entries.extend(keys);
            entries[first..].sort_unstable();
        }
        let keys = LargeBinaryArray::from_iter_values(entries.iter().map(|(key, _)| key));
        let rows = UInt32Array::from_iter_values(entries.iter().map(|(_, row)| **row as u32));
        let totals = totals.iter().map(|column| take(column, &rows, None)).collect::<Result<_, _>>()?;
        Ok(list_of(OffsetBuffer::from_lengths(groups.iter().map(HashMap::len)), entries_of(Arc::new(keys), totals)?)?)
    }
}

impl GroupsAccumulator for ByKey {
    fn update_batch(
        &mut self,
        lists: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        let (values, groups) = self.entries(&lists[0], groups, filter, count)?;
        self.totals.update_batch(&values, &groups, None, self.key_count)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        let (states, groups) = self.entries(&states[0], groups, None, count)?;
        self.totals.merge_batch(&states, &groups, self.key_count)
    }

    // Not all of DataFusion's accumulators can hand on no groups at all.
    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let states = match self.key_count {
            0 => self.plain.state_fields()?.iter().map(|state| new_empty_array(state.data_type())).collect(),
            _ => self.totals.state(emit_to)?,
        };
        Ok(vec![self.lists(emit_to, &states)?])
    }

    fn convert_to_state(&self, _: &[ArrayRef], _: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        internal_err!("Rows are always grouped before they are handed on")
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let results = match self.key_count {
            0 => new_empty_array(self.plain.field().data_type()),
            _ => self.totals.evaluate(emit_to)?,
        };
        self.lists(emit_to, &[results])
    }

    fn size(&self) -> usize {
        self.totals.size() + size_of_val(&self.keys[..]) + self.key_bytes
    }
}
