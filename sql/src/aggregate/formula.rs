//! Binds a call of an aggregate function. Some are formulas over the results of plainer ones: a variance needs only a
//! count and two sums, which the engine totals as it scans, and which can spill, spread over nodes and slide in a window.

use std::sync::Arc;

use arrow::array::NullArray;
use grainlog_types::{ColumnType, Result};

use super::Aggregate;
use super::name::{AggregateKind, AggregateName, ForNoRows, Formula, Over, Stem};
use super::signature::{check_inputs, illegal_type, is_number, wrong_parameters};
use crate::error::not_implemented;
use crate::expr::Expr;

/// The expression for a call's result. `add` takes each aggregate that it needs, and gives the column of its results.
pub(crate) fn bind(
    written: &str,
    name: AggregateName,
    parameters: &[Expr],
    inputs: Vec<Expr>,
    add: &mut dyn FnMut(Aggregate) -> Result<Expr>,
) -> Result<Expr> {
    let count = check_inputs(written, 0..=usize::MAX, name.conditional, &inputs)?;
    let mut call = FormulaCall { written, name, parameters, arguments: &inputs[..count], inputs: &inputs, add };
    let value = call.value()?;
    match name.for_no_rows {
        Some(for_no_rows) => call.or_else(value, for_no_rows),
        None => Ok(value),
    }
}

struct FormulaCall<'a> {
    written: &'a str,
    name: AggregateName,
    parameters: &'a [Expr],
    /// The inputs but for the condition of -If.
    arguments: &'a [Expr],
    inputs: &'a [Expr],
    add: &'a mut dyn FnMut(Aggregate) -> Result<Expr>,
}

fn apply<const N: usize>(function: &str, arguments: [&Expr; N]) -> Result<Expr> {
    Expr::call(function, arguments.into_iter().cloned().collect())
}

fn as_float(number: &Expr) -> Result<Expr> {
    apply("toFloat64", [number])
}

impl FormulaCall<'_> {
    fn value(&mut self) -> Result<Expr> {
        use AggregateKind::{Count, GroupUniqArray, Max, Min, Sum};

        let AggregateName { stem, distinct, over, .. } = self.name;
        match (stem, over, self.arguments) {
            (Stem::Formula(formula), Over::Rows, _) if !distinct => self.formula(formula),
            (Stem::Formula(_), ..) => Err(not_implemented(self.written.to_owned())),
            (Stem::Plain(Sum | Min | Max), Over::Entries { .. }, [keys, values]) => {
                let name = AggregateName { over: Over::Entries { are_two_arrays: true }, ..self.name };
                let totals = self.of_other_argument(name, apply("mapFromArrays", [keys, values])?)?;
                let mut results = apply("mapValues", [&totals])?;
                if let ColumnType::Array(result) = results.ty().clone() {
                    results = results.cast(&ColumnType::Array(Box::new(result.base().clone())))?;
                }
                apply("tuple", [&apply("mapKeys", [&totals])?, &results])
            }
            (_, Over::Elements, [arrays])
                if (stem == Stem::UniqExact || (stem == Stem::Plain(Count) && distinct))
                    && !matches!(arrays.ty(), ColumnType::Array(item) if *item.base() == ColumnType::Nothing) =>
            {
                let name = AggregateName { stem: Stem::Plain(GroupUniqArray), ..self.name };
                apply("length", [&self.of_other_argument(name, arrays.clone())?])
            }
            _ => {
                let value =
                    (self.add)(Aggregate::bind(self.written, self.name, self.parameters, self.inputs.to_vec())?)?;
                let is_nullable = self.arguments.iter().any(|argument| argument.ty().is_nullable());
                if is_nullable && stem == (Stem::Uniq { is_combined: true }) {
                    return apply("nullIf", [&value, &Expr::zero()]);
                }
                Ok(value)
            }
        }
    }

    fn condition(&self) -> Option<&Expr> {
        self.inputs.get(self.arguments.len())
    }

    /// Another function, with the call's parameters and condition.
    fn of_other_argument(&mut self, name: AggregateName, argument: Expr) -> Result<Expr> {
        let inputs = [argument].into_iter().chain(self.condition().cloned()).collect();
        (self.add)(Aggregate::bind(self.written, name, self.parameters, inputs)?)
    }

    /// A plain aggregate, over the rows that pass the call's condition and in which none of its arguments is NULL.
    fn part(&mut self, kind: AggregateKind, parameters: &[Expr], argument: Option<&Expr>) -> Result<Expr> {
        // Each part works out the arguments for itself, and would draw random numbers of its own.
        let mut is_random = |expr: &Expr| {
            expr.as_call().is_some_and(|call| !call.function.is_deterministic() && call.name != "materialize")
        };
        if self.inputs.iter().any(|input| input.find(&mut is_random).is_some()) {
            return Err(not_implemented(format!("{} of a random value that no subquery has given", self.written)));
        }
        let mut conditions: Vec<_> = self.condition().cloned().into_iter().collect();
        let mut argument = argument.cloned();
        match self.arguments {
            // The part passes over these NULLs by itself.
            [only] if only.ty().is_nullable() => argument = argument.or(Some(only.clone())),
            arguments => {
                for nullable in arguments.iter().filter(|argument| argument.ty().is_nullable()) {
                    conditions.push(apply("isNotNull", [nullable])?);
                }
            }
        }
        let condition = if conditions.len() > 1 { Some(Expr::call("and", conditions)?) } else { conditions.pop() };
        let name = AggregateName { conditional: condition.is_some(), ..AggregateName::plain(kind) };
        (self.add)(Aggregate::bind(self.written, name, parameters, argument.into_iter().chain(condition).collect())?)
    }

    fn count(&mut self) -> Result<Expr> {
        self.part(AggregateKind::Count, &[], None)
    }

    fn sum(&mut self, values: &Expr) -> Result<Expr> {
        self.part(AggregateKind::Sum, &[], Some(values))
    }

    fn sum_of_products(&mut self, x: &Expr, y: &Expr) -> Result<Expr> {
        self.sum(&apply("multiply", [x, y])?)
    }

    fn or_else(&mut self, value: Expr, for_no_rows: ForNoRows) -> Result<Expr> {
        let otherwise = match for_no_rows {
            _ if value.ty().is_nested() => return Ok(value),
            ForNoRows::Null => Expr::constant(Arc::new(NullArray::new(1)), ColumnType::Nothing.nullable()),
            ForNoRows::Default => Expr::constant(value.ty().defaults(1), value.ty().clone()),
        };
        apply("if", [&apply("greater", [&self.count()?, &Expr::zero()])?, &value, &otherwise])
    }

    fn formula(&mut self, formula: Formula) -> Result<Expr> {
        let allowed = match formula {
            Formula::Covariance { .. } | Formula::Correlation | Formula::WeightedAverage => 2..=2,
            Formula::Concatenation => 1..=2,
            _ => 1..=1,
        };
        check_inputs(self.written, allowed, self.name.conditional, self.inputs)?;
        let arguments = self.arguments;
        if let Some(null) = arguments.iter().find(|argument| *argument.ty().base() == ColumnType::Nothing) {
            return self.sum(null);
        }
        let (x, y) = (&arguments[0], &arguments[arguments.len() - 1]);
        let statistic = match formula {
            Formula::Concatenation => return self.concatenation(),
            Formula::SortedArray => return self.sorted_array(),
            Formula::UniqUpTo => {
                // To hold one value more than the limit shows that there are more.
                let most = self.parameters.first().cloned().unwrap_or(Expr::unsigned(5));
                let size = apply("plus", [&most, &Expr::unsigned(1)])?;
                return apply("length", [&self.part(AggregateKind::GroupUniqArray, &[size], Some(x))?]);
            }
            _ if !self.parameters.is_empty() => return Err(wrong_parameters(self.written, "none")),
            Formula::MostFrequent => {
                let first = Expr::unsigned(1);
                let value = apply(
                    "arrayElement",
                    [&self.part(AggregateKind::TopK, std::slice::from_ref(&first), Some(x))?, &first],
                )?;
                return if x.ty().is_nullable() { self.or_else(value, ForNoRows::Null) } else { Ok(value) };
            }
            _ if let Some(other) = arguments.iter().find(|argument| !is_number(argument.ty())) => {
                return Err(illegal_type(self.written, other.ty()));
            }
            Formula::SumCount => return apply("tuple", [&apply("assumeNotNull", [&self.sum(x)?])?, &self.count()?]),
            Formula::WeightedAverage => {
                let (values, weights) = (as_float(x)?, as_float(y)?);
                return apply("divide", [&self.sum_of_products(&values, &weights)?, &self.sum(&weights)?]);
            }
            Formula::Variance { of_sample } => self.variance(&as_float(x)?, of_sample)?,
            Formula::Deviation { of_sample } => apply("sqrt", [&self.variance(&as_float(x)?, of_sample)?])?,
            Formula::Covariance { of_sample } => self.covariance(&as_float(x)?, &as_float(y)?, of_sample)?,
            Formula::Correlation => self.correlation(&as_float(x)?, &as_float(y)?)?,
        };
        let are_narrow = arguments.iter().all(|argument| *argument.ty().base() == ColumnType::Float32);
        if are_narrow { apply("toFloat32", [&statistic]) } else { Ok(statistic) }
    }

    /// These formulas take ClickHouse's steps in its order, so that they round as it does.
    fn covariance(&mut self, x: &Expr, y: &Expr, of_sample: bool) -> Result<Expr> {
        let count = self.count()?;
        let expected = apply("divide", [&apply("multiply", [&self.sum(x)?, &self.sum(y)?])?, &count])?;
        let divisor = if of_sample { apply("minus", [&count, &Expr::unsigned(1)])? } else { count };
        apply("divide", [&apply("minus", [&self.sum_of_products(x, y)?, &expected])?, &divisor])
    }

    /// Rounding can make it slightly negative.
    fn variance(&mut self, x: &Expr, of_sample: bool) -> Result<Expr> {
        let (variance, zero) = (self.covariance(x, x, of_sample)?, Expr::zero());
        apply("if", [&apply("less", [&variance, &zero])?, &zero, &variance])
    }

    fn correlation(&mut self, x: &Expr, y: &Expr) -> Result<Expr> {
        let mut spread = |a: &Expr, b: &Expr| {
            let scaled = apply("multiply", [&self.count()?, &self.sum_of_products(a, b)?])?;
            apply("minus", [&scaled, &apply("multiply", [&self.sum(a)?, &self.sum(b)?])?])
        };
        let (shared, apart) = (spread(x, y)?, apply("multiply", [&spread(x, x)?, &spread(y, y)?])?);
        apply("divide", [&shared, &apply("sqrt", [&apart])?])
    }

    /// `groupConcat([separator[, most]])(x[, separator])`
    fn concatenation(&mut self) -> Result<Expr> {
        let (value, parameters) = (&self.arguments[0], self.parameters);
        let separator = self.arguments.get(1).or(parameters.first());
        let text = if value.ty().is_nullable() { ColumnType::String.nullable() } else { ColumnType::String };
        let most = parameters.get(1..).unwrap_or_default();
        let values = self.part(AggregateKind::GroupArray, most, Some(&value.clone().cast(&text)?))?;
        let text = Expr::call("arrayStringConcat", [values].into_iter().chain(separator.cloned()).collect())?;
        if value.ty().is_nullable() { self.or_else(text, ForNoRows::Null) } else { Ok(text) }
    }

    fn sorted_array(&mut self) -> Result<Expr> {
        let most = match self.parameters {
            [most] if most.as_f64().is_some_and(|most| most >= 1.0) => most,
            _ => return Err(wrong_parameters(self.written, "one constant size, above 0")),
        };
        let values = self.part(AggregateKind::GroupArray, &[], self.arguments.first())?;
        apply("arraySlice", [&apply("arraySort", [&values])?, &Expr::unsigned(1), most])
    }
}
