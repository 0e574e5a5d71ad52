//! Adds joins to a plan, and chooses the order of inner joins, and each join's build side.

use grainlog_types::Result;
use serde::{Deserialize, Serialize};

use super::estimate::{JoinSide, joined_rows};
use super::join::{equalities, joint_identity};
use super::{Join, JoinKey, JoinKind, Plan, Side, Tables};
use crate::expr::Expr;
use crate::settings::Options;

/// Inputs that may be joined in any order, however they were written: with JOIN, with commas or in subqueries.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct InnerJoins {
    pub(super) inputs: Vec<Plan>,
    /// The conditions that no one input could take.
    pub(super) conditions: Vec<Expr>,
    options: Options,
}

/// Some of the inputs, already joined.
struct Group {
    plan: Plan,
    rows: f64,
}

/// An equality, and the distinct values of each side within its own input.
struct Link {
    key: JoinKey,
    distinct: [f64; 2],
}

impl InnerJoins {
    pub(super) fn new(sides: [Plan; 2], options: Options) -> Self {
        let mut joins = Self { inputs: Vec::new(), conditions: Vec::new(), options };
        for side in sides {
            match side {
                Plan::InnerJoins(mut inner) => {
                    joins.inputs.append(&mut inner.inputs);
                    joins.conditions.append(&mut inner.conditions);
                }
                plan => joins.inputs.push(plan),
            }
        }
        joins
    }

    pub(super) fn filter(mut self, condition: Expr) -> Result<Self> {
        match self.inputs.iter_mut().find(|input| input.gives(&condition)).filter(|_| condition.is_movable()) {
            Some(input) => input.change(|input| input.filter(&condition))?,
            None => self.conditions.append(&mut equalities(condition)?),
        }
        Ok(self)
    }

    pub(super) fn row_identity(&self) -> Option<Vec<Expr>> {
        joint_identity(&self.inputs)
    }

    /// Joins the two groups with the smallest estimated result, until one is left. Groups that an equality links go
    /// before any cross product. Without estimates, it joins them as they were written.
    fn order(self, tables: &dyn Tables) -> Result<Plan> {
        let row_identity = self.row_identity();
        let Self { inputs, mut conditions, options } = self;
        let estimates = options.use_join_cardinality;
        let links = if estimates { links(&inputs, &conditions, tables)? } else { Vec::new() };
        let groups = inputs
            .into_iter()
            .map(|plan| Ok(Group { rows: if estimates { plan.estimated_rows(tables)? } else { 0.0 }, plan }));
        let mut groups = groups.collect::<Result<Vec<_>>>()?;
        while groups.len() > 1 {
            let (left, right, rows) = if estimates { cheapest_pair(&groups, &links) } else { (0, 1, 0.0) };
            let (second, first) = (groups.remove(right), groups.remove(left));
            let (inputs, is_last) = ([first.plan, second.plan], groups.is_empty());
            // What can fail waits for the last join, and so for all of its guards, unless it is a key.
            let is_due = |condition: &mut Expr| {
                let is_given =
                    condition.find_column(|source| !inputs.iter().any(|input| input.has_source(source))).is_none();
                is_last || (is_given && (condition.is_movable() || JoinKey::of(condition).is_some()))
            };
            let due = conditions.extract_if(.., is_due).collect();
            let mut join = Join::new(inputs, JoinKind::INNER, due, options);
            join.build = if first.rows < second.rows { Side::Left } else { Side::Right };
            join.estimated_rows = estimates.then_some(rows);
            if is_last {
                join.row_identity.clone_from(&row_identity);
            }
            groups.insert(left, Group { plan: Plan::Join(Box::new(join)), rows });
        }
        Ok(groups.remove(0).plan)
    }
}

fn links(inputs: &[Plan], conditions: &[Expr], tables: &dyn Tables) -> Result<Vec<Link>> {
    let distinct = |side: &Expr| {
        inputs
            .iter()
            .find(|input| input.gives(side))
            .map_or(Ok(f64::MAX), |input| input.estimated_distinct(side, tables))
    };
    let keys = conditions.iter().filter_map(JoinKey::of);
    keys.map(|key| Ok(Link { distinct: [distinct(&key.sides[0])?, distinct(&key.sides[1])?], key })).collect()
}

/// The positions of two groups, the lesser first, and the rows of their join.
fn cheapest_pair(groups: &[Group], links: &[Link]) -> (usize, usize, f64) {
    let group_of = |side: &Expr| groups.iter().position(|group| group.plan.gives(side));
    let ends: Vec<_> = links.iter().map(|link| link.key.sides.each_ref().map(group_of)).collect();
    let pairs = (0..groups.len()).flat_map(|right| (0..right).map(move |left| (left, right)));
    let costs = pairs.map(|(left, right)| {
        let mut sides = [left, right].map(|group| JoinSide { rows: groups[group].rows, distinct: Vec::new() });
        for (link, ends) in
            links.iter().zip(&ends).filter(|(_, ends)| ends.contains(&Some(left)) && ends.contains(&Some(right)))
        {
            let first = if ends[0] == Some(left) { Side::Left } else { Side::Right };
            sides[Side::Left].distinct.push(link.distinct[first]);
            sides[Side::Right].distinct.push(link.distinct[first.other()]);
        }
        (sides[0].distinct.is_empty(), joined_rows(&sides), left, right)
    });
    let best = costs.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    best.map_or((0, 1, 0.0), |(_, rows, left, right)| (left, right, rows))
}

impl Plan {
    /// `conditions` are the conjuncts of ON.
    pub(crate) fn join(mut inputs: [Self; 2], kind: JoinKind, conditions: Vec<Expr>, options: Options) -> Result<Self> {
        if kind == JoinKind::INNER {
            let joins = conditions.into_iter().try_fold(InnerJoins::new(inputs, options), InnerJoins::filter)?;
            return Ok(Self::InnerJoins(Box::new(joins)));
        }
        let mut remaining = Vec::new();
        for condition in conditions.into_iter().map(equalities).collect::<Result<Vec<_>>>()?.concat() {
            let can_take =
                |side: &Side| !kind.keeps[*side] && inputs[*side].gives(&condition) && condition.is_movable();
            match Side::BOTH.into_iter().find(can_take) {
                Some(side) => inputs[side].change(|input| input.filter(&condition))?,
                None => remaining.push(condition),
            }
        }
        Ok(Self::Join(Box::new(Join::new(inputs, kind, remaining, options))))
    }

    /// The one pass over a finished plan. It comes last, as an outer query's conditions change the estimates.
    pub(crate) fn order_joins(&mut self, tables: &dyn Tables) -> Result<()> {
        for input in self.inputs_mut() {
            input.order_joins(tables)?;
        }
        match self {
            Self::Join(join) if join.options.use_join_cardinality => join.choose_build_side(tables),
            Self::InnerJoins(_) => {
                self.change(|plan| if let Self::InnerJoins(joins) = plan { joins.order(tables) } else { Ok(plan) })
            }
            _ => Ok(()),
        }
    }
}

impl Join {
    fn choose_build_side(&mut self, tables: &dyn Tables) -> Result<()> {
        let side = |side: Side| -> Result<JoinSide> {
            let distinct = self.keys.iter().map(|key| self.inputs[side].estimated_distinct(&key.sides[side], tables));
            Ok(JoinSide { rows: self.inputs[side].estimated_rows(tables)?, distinct: distinct.collect::<Result<_>>()? })
        };
        let sides = [side(Side::Left)?, side(Side::Right)?];
        self.build = if sides[Side::Left].rows < sides[Side::Right].rows { Side::Left } else { Side::Right };
        let pairs = joined_rows(&sides);
        let kept = Side::BOTH.into_iter().filter(|side| self.kind.keeps[*side]).map(|side| sides[side].rows);
        let most = self.kind.settled_side().map_or(f64::MAX, |side| sides[side].rows);
        self.estimated_rows = Some(kept.fold(pairs, f64::max).min(most));
        Ok(())
    }
}
