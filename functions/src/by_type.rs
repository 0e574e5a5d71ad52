//! A function of Dynamic values, which is bound again for each type that they turn out to have.
//!
//! A value of a type that the function does not take counts as NULL. So `doc.ms > 100` passes over a row in which `ms` is
//! a word, and whether that row is read at all cannot change the answer. JSON has no times, so a function that wants one
//! reads it from a string.

use std::sync::{Mutex, PoisonError};

use arrow::array::{Array, ArrayRef};
use foldhash::HashMap;
use grainlog_types::dynamic::Value;
use grainlog_types::lossless::nanos_from_text;
use grainlog_types::{ColumnType, Result};

use crate::call::Argument;
use crate::cast::convert_implicitly;
use crate::column::{integer_column, pick, split_nulls, strings, with_nulls};
use crate::function::{Function, Operand};

/// The result's type is found by trying these. The first gives the error if none will do.
const USUAL_TYPES: [&str; 8] = [
    "String",
    "Int64",
    "UInt64",
    "Float64",
    "Bool",
    "Array(Nullable(String))",
    "Array(Nullable(Int64))",
    "Array(JSON)",
];

const TIME: ColumnType = ColumnType::DateTime64(9, None);

type Binder = dyn Fn(&[Argument]) -> Result<Function> + Send + Sync;

struct Dispatch {
    arguments: Vec<Argument>,
    /// Where the Dynamic ones are.
    dynamic: Vec<usize>,
    bind: Box<Binder>,
    /// Whether strings are tried as times, if they will not do as they are.
    wants_times: bool,
    /// By the types of those.
    bound: Mutex<HashMap<Vec<ColumnType>, Result<Function>>>,
}

/// The result is Dynamic too, unless it is of one type for all.
pub(crate) fn by_type(
    arguments: &[Argument],
    bind: impl Fn(&[Argument]) -> Result<Function> + Send + Sync + 'static,
) -> Result<Function> {
    let dynamic: Vec<_> = (0..arguments.len()).filter(|&at| arguments[at].ty == ColumnType::Dynamic).collect();
    let mut dispatch = Dispatch {
        arguments: arguments.to_vec(),
        dynamic,
        bind: Box::new(bind),
        bound: Mutex::default(),
        wants_times: false,
    };
    let try_type = |ty: ColumnType| dispatch.function_for(vec![ty; dispatch.dynamic.len()]);
    let mut tried = Vec::from(USUAL_TYPES.map(|name| try_type(name.parse()?)));
    let wants_times = tried.iter().all(Result::is_err) || arguments.iter().any(|argument| argument.ty.is_temporal());
    tried.extend(wants_times.then(|| try_type(TIME.nullable())));
    dispatch.wants_times = wants_times;
    let first = tried.iter().flatten().next().map_or_else(|| tried[0].clone(), |function| Ok(function.clone()))?;
    // Logic gives a Bool for a Bool, and a UInt8 for a number.
    let given = |function: &Function| match function.result_type().base() {
        ColumnType::Bool => ColumnType::UInt8,
        ty => ty.clone(),
    };
    let is_uniform = tried.iter().flatten().all(|function| given(function) == given(&first));
    let result = if is_uniform { first.result_type().base().clone().nullable() } else { ColumnType::Dynamic };
    let can_fail = tried.iter().flatten().any(Function::can_fail);
    let function = first.wrap(result.clone(), move |_, operands, rows| dispatch.call(operands, rows, &result));
    Ok(function.failing_if(can_fail))
}

impl Dispatch {
    fn function_for(&self, types: Vec<ColumnType>) -> Result<Function> {
        let mut bound = self.bound.lock().unwrap_or_else(PoisonError::into_inner);
        let bind = |types: &Vec<ColumnType>| {
            let mut arguments = self.arguments.clone();
            for (&at, ty) in self.dynamic.iter().zip(types) {
                let constant = arguments[at].constant.as_ref().and_then(|value| as_type(value, ty).ok());
                arguments[at] = Argument { ty: ty.clone(), constant };
            }
            (self.bind)(&arguments)
        };
        bound.entry(types).or_insert_with_key(bind).clone()
    }

    fn call(&self, operands: &[Operand], rows: usize, result: &ColumnType) -> Result<ArrayRef> {
        let null = ColumnType::Nothing.nullable();
        let (mut parts, mut places) = (vec![result.defaults(1)], vec![(0, 0); rows]);
        for (types, own_rows) in self.rows_by_types(operands, rows)? {
            let bound = |types: Vec<ColumnType>| self.function_for(types.clone()).map(|function| (function, types));
            let nulls = vec![null.clone(); types.len()];
            let as_time = |ty: &ColumnType| {
                if self.wants_times && *ty == ColumnType::String { TIME.nullable() } else { ty.clone() }
            };
            let times = types.iter().map(as_time).collect();
            let Ok((function, types)) = bound(types).or_else(|_| bound(times)).or_else(|_| bound(nulls)) else {
                continue;
            };
            let picked: Vec<_> = own_rows.iter().map(|&row| (0, row)).collect();
            let of_these = |operand: &Operand| match operand {
                Operand::Column(all) if picked.len() < rows => {
                    pick(std::slice::from_ref(all), &picked).map(Operand::Column)
                }
                whole => Ok(whole.clone()),
            };
            let mut own = operands.iter().map(of_these).collect::<Result<Vec<_>>>()?;
            for (&at, ty) in self.dynamic.iter().zip(&types) {
                own[at] = own[at].map(|column| as_type(column, ty))?;
            }
            let values = convert_implicitly(&function.call(&own, picked.len())?, function.result_type(), result)?;
            if picked.len() == rows {
                return Ok(values);
            }
            own_rows.iter().enumerate().for_each(|(at, &row)| places[row] = (parts.len(), at));
            parts.push(values);
        }
        pick(&parts, &places)
    }

    fn rows_by_types(&self, operands: &[Operand], rows: usize) -> Result<Vec<(Vec<ColumnType>, Vec<usize>)>> {
        let columns = self.dynamic.iter().map(|&at| Ok((&operands[at], strings(operands[at].array())?)));
        let (columns, null) = (columns.collect::<Result<Vec<_>>>()?, ColumnType::Nothing.nullable());
        // A block has few combinations of types, so a list finds them sooner than a hash would.
        let (mut groups, mut types) = (Vec::<(Vec<ColumnType>, Vec<usize>)>::new(), Vec::new());
        for row in 0..rows {
            types.clear();
            types.extend(columns.iter().map(|(operand, values)| match operand.index(row) {
                at if values.is_null(at) => None,
                at => Some(Value::decode(values.value(at)).ty()),
            }));
            let given = || types.iter().map(|ty| ty.as_ref().unwrap_or(&null));
            match groups.iter_mut().find(|(own, _)| own.iter().eq(given())) {
                Some((_, rows)) => rows.push(row),
                None => groups.push((given().cloned().collect(), vec![row])),
            }
        }
        Ok(groups)
    }
}

fn as_type(column: &ArrayRef, ty: &ColumnType) -> Result<ArrayRef> {
    match ty.base() {
        ColumnType::Nothing => Ok(ty.defaults(column.len())),
        ColumnType::DateTime64(..) => {
            let time = |stored: Option<&[u8]>| nanos_from_text(str::from_utf8(stored?).ok()?, ty.zone());
            let (nanos, valid) = split_nulls(strings(column)?.iter().map(time));
            with_nulls(integer_column(nanos, ty), Some(&valid))
        }
        _ => convert_implicitly(column, &ColumnType::Dynamic, ty),
    }
}
