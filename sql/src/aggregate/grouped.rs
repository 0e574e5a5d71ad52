//! Between DataFusion's functions and accumulators that work on many groups at once, in both directions.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::{DataType, FieldRef};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility};
use datafusion_physical_expr::GroupsAccumulatorAdapter;
use datafusion_physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion_physical_expr::expressions::Column;
use parking_lot::Mutex;

use crate::block_encoding::schema_of;
use crate::error::from_datafusion;

/// Any function's accumulator for many groups.
pub(crate) fn for_many_groups(function: Arc<AggregateFunctionExpr>) -> Result<Box<dyn GroupsAccumulator>> {
    match function.groups_accumulator_supported() {
        true => function.create_groups_accumulator(),
        false => Ok(Box::new(GroupsAccumulatorAdapter::new(move || function.create_accumulator()))),
    }
}

/// For a prepared column of this type.
pub(super) fn bind_function(
    function: Arc<AggregateUDF>,
    input: &DataType,
    distinct: bool,
) -> grainlog_types::Result<Arc<AggregateFunctionExpr>> {
    let builder = AggregateExprBuilder::new(function, vec![Arc::new(Column::new("0", 0))]);
    let builder = builder.schema(schema_of([input.clone()])).alias("").with_distinct(distinct).ignore_nulls();
    builder.build().map(Arc::new).map_err(from_datafusion)
}

pub(super) fn function(
    result: DataType,
    states: Vec<FieldRef>,
    start: impl Fn() -> Result<Box<dyn GroupsAccumulator>> + Send + Sync + 'static,
) -> Arc<AggregateUDF> {
    let signature = Signature::any(1, Volatility::Immutable);
    Arc::new(AggregateUDF::new_from_impl(Function { result, states, start: Box::new(start), signature }))
}

struct Function {
    result: DataType,
    states: Vec<FieldRef>,
    start: Box<dyn Fn() -> Result<Box<dyn GroupsAccumulator>> + Send + Sync>,
    signature: Signature,
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Function -> {}", self.result)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.result.hash(state);
    }
}

impl AggregateUDFImpl for Function {
    fn name(&self) -> &str {
        "grouped"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn state_fields(&self, _: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(self.states.clone())
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        // The group is there even if no row comes.
        let mut groups = (self.start)()?;
        groups.update_batch(&[new_empty_array(arguments.expr_fields[0].data_type())], &[], None, 1)?;
        Ok(Box::new(OneGroup(Mutex::new(groups))))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        (self.start)()
    }
}

/// For an aggregate with no keys. It gives its state or its result once. The lock only makes it `Sync`.
struct OneGroup(Mutex<Box<dyn GroupsAccumulator>>);

impl fmt::Debug for OneGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OneGroup")
    }
}

impl Accumulator for OneGroup {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.0.get_mut().update_batch(values, &vec![0; values[0].len()], None, 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.0.get_mut().merge_batch(states, &vec![0; states[0].len()], 1)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.0.get_mut().state(EmitTo::All)?.iter().map(|state| ScalarValue::try_from_array(state, 0)).collect()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.0.get_mut().evaluate(EmitTo::All)?, 0)
    }

    fn size(&self) -> usize {
        self.0.lock().size()
    }
}
