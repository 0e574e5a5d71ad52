//! JOIN.

use grainlog_functions::common_type;
use grainlog_types::{Error, ErrorCode, Result};

use super::scope::Scope;
use super::select::condition;
use super::source::Source;
use super::{Binder, Output};
use crate::expr::Expr;
use crate::plan::{Columns, JoinKind, Pairs, Plan, Side};
use crate::syntax::ast::{Join, Joining, Literal, Select, Strictness};

impl<'a> Binder<'a> {
    /// Binds FROM and its joins, and adds their sources to the scope.
    pub(super) fn joined_sources(&mut self, select: &'a Select, scope: &mut Scope<'a>) -> Result<Plan> {
        let (mut plan, source) = self.from(select.from.as_ref())?;
        scope.sources.push(source);
        for joining in &select.joins {
            self.count_join()?;
            plan = match joining {
                Joining::Table(join) => {
                    let right = self.from(Some(&join.source))?;
                    self.join(plan, right, join, scope)?
                }
                Joining::Arrays { arrays, is_left } => self.array_join_clause(plan, arrays, *is_left, scope)?,
            };
            // An alias that ON used was bound without the tables that follow.
            scope.aliases.values_mut().for_each(|alias| alias.bound = None);
        }
        Ok(plan)
    }

    fn join(
        &mut self,
        mut left: Plan,
        (mut right, mut source): (Plan, Source),
        join: &'a Join,
        scope: &mut Scope<'a>,
    ) -> Result<Plan> {
        let kind = kind_of(join);
        let mut is_left_present = None;
        if kind.keeps[Side::Right] {
            let merged = scope.merged.iter_mut().map(|(merged, _)| merged);
            let merged = merged.chain(scope.elements.iter_mut().map(|element| &mut element.output));
            let mut columns = self.computed(scope.sources.iter_mut().flat_map(Source::outputs_mut).chain(merged));
            if kind.keeps[Side::Left] && !join.using.is_empty() {
                is_left_present = Some(columns.add_expr(Expr::literal(&Literal::Unsigned(1))));
            }
            left = left.compute(columns);
        }
        if kind.keeps[Side::Left] {
            right = right.compute(self.computed(source.outputs_mut()));
        }
        let mut conditions = Vec::new();
        let mut merged = Vec::new();
        for name in &join.using {
            let missing = |side| {
                Error::new(
                    ErrorCode::UnknownIdentifier,
                    format!("The {side} side of the join has no column `{name}` for USING"),
                )
            };
            let on_left = scope.column(std::slice::from_ref(name))?.ok_or_else(|| missing("left"))?.expr;
            let on_right = source.column(name).ok_or_else(|| missing("right"))?;
            conditions.push(Expr::call("equals", vec![on_left.clone(), on_right.clone()])?);
            let ty = match on_left.ty() == on_right.ty() {
                true => on_left.ty().clone(),
                false => common_type(&[on_left.ty().clone(), on_right.ty().clone()])?,
            };
            let value = match (&is_left_present, join.outer) {
                (Some(is_left_present), _) => Expr::call("if", vec![is_left_present.clone(), on_left, on_right])?,
                (None, [false, true]) => on_right,
                (None, _) => on_left,
            };
            merged.push((Output { name: name.clone(), expr: value.cast(&ty)? }, scope.sources.len() + 1));
        }
        scope.elements.retain(|element| !join.using.contains(&element.output.name));
        scope.merged.retain(|(earlier, _)| !join.using.contains(&earlier.name));
        scope.merged.splice(..0, merged);
        scope.sources.push(source);
        if let Some(on) = &join.on {
            condition(self.expression(on, scope)?, "ON")?.flatten("and", &mut conditions);
        }
        Plan::join([left, right], kind, conditions, self.options)
    }

    /// A side with no match takes defaults, also where a subquery gave `x + 1`. So such expressions become columns.
    fn computed<'o>(&mut self, outputs: impl IntoIterator<Item = &'o mut Output>) -> Columns<Expr> {
        let mut columns = Columns::new(self.new_source());
        for output in outputs.into_iter().filter(|output| output.expr.as_slot().is_none()) {
            output.expr = columns.add_expr(output.expr.clone());
        }
        columns
    }
}

fn kind_of(join: &Join) -> JoinKind {
    let side = if join.outer[Side::Left] { Side::Left } else { Side::Right };
    let (keeps, pairs) = match join.strictness {
        Strictness::All => (join.outer, Pairs::All),
        Strictness::Any => (join.outer, Pairs::FirstFor(side)),
        Strictness::Semi => ([false; 2], Pairs::FirstFor(side)),
        Strictness::Anti => (join.outer, Pairs::None),
    };
    JoinKind { keeps, pairs }
}
