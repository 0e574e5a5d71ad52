//! Calls with OVER.

use grainlog_types::{ColumnType, Result};

use super::Binder;
use super::column_name::call_label;
use super::refusals::{not_an_aggregate, outside_select};
use super::scope::Scope;
use crate::aggregate::{self, AggregateName};
use crate::error::{argument_count, bad_arguments, not_implemented};
use crate::expr::Expr;
use crate::plan::{Ranking, SortKey, WindowCall, WindowFunction};
use crate::syntax::ast::{Call, Frame, FrameBound, Window};

const WHOLE_PARTITION: Frame =
    Frame { by_rows: true, start: FrameBound::Preceding(None), end: FrameBound::Following(None) };
const UP_TO_PEERS: Frame = Frame { by_rows: false, start: FrameBound::Preceding(None), end: FrameBound::CurrentRow };

#[derive(Clone, Copy)]
enum WindowName {
    Ranking(Ranking),
    Tile,
    /// The sign of the distance, and whether the frame bounds it.
    Neighbour(i64, bool),
    Nth,
}

/// These names are taken in any letter case.
const FUNCTIONS: &[(&str, WindowName)] = &[
    ("row_number", WindowName::Ranking(Ranking::RowNumber)),
    ("rank", WindowName::Ranking(Ranking::Rank)),
    ("dense_rank", WindowName::Ranking(Ranking::DenseRank)),
    ("percent_rank", WindowName::Ranking(Ranking::PercentRank)),
    ("cume_dist", WindowName::Ranking(Ranking::CumulativeDistribution)),
    ("ntile", WindowName::Tile),
    ("lag", WindowName::Neighbour(-1, false)),
    ("lead", WindowName::Neighbour(1, false)),
    ("lagInFrame", WindowName::Neighbour(-1, true)),
    ("leadInFrame", WindowName::Neighbour(1, true)),
    ("nth_value", WindowName::Nth),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|(name, _)| *name)
}

fn find(name: &str) -> Option<WindowName> {
    FUNCTIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, kind)| *kind)
}

pub(super) fn is_window_function(name: &str) -> bool {
    find(name).is_some()
}

impl<'a> Binder<'a> {
    pub(super) fn window_call(&mut self, call: &'a Call, window: &'a Window, scope: &mut Scope<'a>) -> Result<Expr> {
        let kind = find(&call.name).filter(|_| call.parameters.is_empty());
        match (kind, AggregateName::parse(&call.name)) {
            (Some(kind), _) => {
                let function = window_function(&call.name, kind, &self.expressions(&call.arguments, scope)?)?;
                self.over_window(function, matches!(kind, WindowName::Neighbour(_, false)), call, window, scope)
            }
            (None, Some(name)) => {
                let parameters = self.expressions(&call.parameters, scope)?;
                let inputs = self.expressions(&call.arguments, scope)?;
                aggregate::bind(&call.name, name, &parameters, inputs, &mut |aggregate| {
                    self.over_window(WindowFunction::Aggregate(aggregate.without_sketch()), false, call, window, scope)
                })
            }
            (None, None) => Err(not_an_aggregate(&call.name)),
        }
    }

    fn over_window(
        &mut self,
        function: WindowFunction,
        ignores_frame: bool,
        call: &'a Call,
        window: &'a Window,
        scope: &mut Scope<'a>,
    ) -> Result<Expr> {
        let mut bound =
            Box::new(WindowCall { function, partition_by: Vec::new(), order_by: Vec::new(), frame: UP_TO_PEERS });
        let named = scope.steps.as_ref().map_or(&[][..], |steps| steps.named_windows);
        self.window(window, named, scope, &mut bound)?;
        check_frame(&mut bound)?;
        if ignores_frame {
            bound.frame = WHOLE_PARTITION;
        }
        let label = call_label(call, scope);
        let Some(steps) = &mut scope.steps else { return Err(outside_select(&label)) };
        bound.expressions_mut().try_for_each(|expr| steps.refuse_windows(expr, "another window function"))?;
        let ty = match &bound.function {
            WindowFunction::Aggregate(aggregate) => aggregate.ty.clone(),
            WindowFunction::Ranking(Ranking::PercentRank | Ranking::CumulativeDistribution) => ColumnType::Float64,
            WindowFunction::Ranking(_) => ColumnType::UInt64,
            WindowFunction::Pick { inputs, .. } => inputs[0].ty().clone(),
        };
        Ok(steps.windows.add(*bound, label, ty))
    }

    /// A window may extend one that the WINDOW clause names before it.
    fn window(
        &mut self,
        window: &'a Window,
        named: &'a [(String, Window)],
        scope: &mut Scope<'a>,
        call: &mut WindowCall,
    ) -> Result<()> {
        if let Some(base) = &window.base {
            let position = named.iter().position(|(name, _)| name == base);
            let position = position.ok_or_else(|| bad_arguments(format!("The window `{base}` is not defined")))?;
            self.nested(2, |binder| binder.window(&named[position].1, &named[..position], scope, call))?;
            if !window.partition_by.is_empty() || !(window.order_by.is_empty() || call.order_by.is_empty()) {
                return Err(bad_arguments(format!("A window cannot change the partition or the order of `{base}`")));
            }
        }
        call.partition_by.append(&mut self.expressions(&window.partition_by, scope)?);
        for order in &window.order_by {
            call.order_by.push(SortKey { expr: self.expression(&order.key, scope)?, direction: order.direction });
        }
        call.frame = window.frame.unwrap_or(call.frame);
        Ok(())
    }
}

fn check_frame(call: &mut WindowCall) -> Result<()> {
    let Frame { by_rows, start, end } = call.frame;
    let place = |bound| match bound {
        FrameBound::Preceding(offset) => offset.map_or(i64::MIN, |offset| -i64::from(offset)),
        FrameBound::CurrentRow => 0,
        FrameBound::Following(offset) => offset.map_or(i64::MAX, i64::from),
    };
    if place(start) > place(end) || place(start) == i64::MAX || place(end) == i64::MIN {
        return Err(bad_arguments("A window's frame cannot end before it starts"));
    }
    let is_steppable =
        |ty: &ColumnType| ty.is_integer() || ty.is_date() || matches!(ty.base(), ColumnType::DateTime(_));
    if call.frame.has_range_offset() && !matches!(&call.order_by[..], [key] if is_steppable(key.expr.ty())) {
        return Err(not_implemented("RANGE with an offset, unless the order is by one integer, Date or DateTime,"));
    }
    // With no order, all rows are peers.
    if !by_rows && call.order_by.is_empty() {
        call.frame = WHOLE_PARTITION;
    }
    Ok(())
}

fn window_function(name: &str, kind: WindowName, arguments: &[Expr]) -> Result<WindowFunction> {
    let whole = |argument: &Expr, least: i64| {
        let number = argument.as_u64().and_then(|number| i64::try_from(number).ok()).filter(|number| *number >= least);
        number.ok_or_else(|| {
            bad_arguments(format!("{name} needs a constant whole number from {least} up, not {argument}"))
        })
    };
    match (kind, arguments) {
        (WindowName::Ranking(ranking), []) => Ok(WindowFunction::Ranking(ranking)),
        (WindowName::Tile, [tiles]) => Ok(WindowFunction::Ranking(Ranking::Tile(whole(tiles, 1)? as u64))),
        (WindowName::Nth, [value, nth]) => pick(value, None, whole(nth, 1)? - 1, true),
        (WindowName::Neighbour(sign, _), [value, rest @ ..]) if rest.len() <= 2 => {
            pick(value, rest.get(1), sign * rest.first().map_or(Ok(1), |distance| whole(distance, 0))?, false)
        }
        (WindowName::Ranking(_), _) => Err(argument_count(name, "none", arguments.len())),
        (WindowName::Tile, _) => Err(argument_count(name, "1", arguments.len())),
        (WindowName::Nth, _) => Err(argument_count(name, "2", arguments.len())),
        (WindowName::Neighbour(..), _) => Err(argument_count(name, "1 to 3", arguments.len())),
    }
}

fn pick(value: &Expr, otherwise: Option<&Expr>, distance: i64, from_start: bool) -> Result<WindowFunction> {
    let base = value.ty().base().clone();
    let own = if value.ty().is_nullable() { base.nullable() } else { base };
    let otherwise = otherwise.cloned().unwrap_or_else(|| Expr::constant(own.defaults(1), own.clone()));
    let ty = grainlog_functions::common_type(&[own, otherwise.ty().clone()])?;
    Ok(WindowFunction::Pick { inputs: [value.clone().cast(&ty)?, otherwise.cast(&ty)?], distance, from_start })
}
