//! A plan as text: a step on each line, above its details and the steps that feed it.

use std::fmt;

use grainlog_engine::IndexUsed;
use grainlog_types::Result;

use super::predicate::PredicateBuilder;
use super::{Join, Page, Pairs, Plan, Scan, Side, SortKey};
use crate::expr::{Expr, comma_separated};
use crate::syntax::ast::Direction;

impl Plan {
    pub(crate) fn explain(mut self) -> Result<Vec<String>> {
        self.order_joins()?;
        let mut lines = Vec::new();
        self.describe(1, &mut lines)?;
        Ok(lines)
    }

    fn describe(&mut self, depth: usize, lines: &mut Vec<String>) -> Result<()> {
        let details = if let Self::Scan(scan) = self { scan.details()? } else { Vec::new() };
        push_step(lines, depth, &self.to_string(), &details);
        self.inputs_mut().into_iter().try_for_each(|input| input.describe(depth + 1, lines))
    }
}

pub(crate) fn push_step(lines: &mut Vec<String>, depth: usize, step: &str, details: &[String]) {
    let indent = "  ".repeat(depth);
    lines.push(format!("{indent}{step}"));
    lines.extend(details.iter().map(|detail| format!("{indent}  {detail}")));
}

/// The top step alone.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scan(scan) => write!(f, "Scan {}", scan.name),
            Self::Numbers { start, count, .. } => write!(f, "Numbers: {count} from {start}"),
            Self::Rows { name, .. } => write!(f, "Read {name}"),
            Self::Filter { conditions, .. } => write!(f, "Filter: {}", comma_separated(conditions)),
            Self::Compute { columns, .. } => write!(f, "Compute: {}", columns.names.join(", ")),
            Self::Unnest { unnest, .. } => write!(f, "Array join: {}", unnest.array),
            Self::Aggregate(aggregation) => {
                write!(
                    f,
                    "Aggregate: [{}] by [{}]",
                    aggregation.aggregates.names.join(", "),
                    aggregation.keys.names.join(", ")
                )
            }
            Self::Window { calls, .. } => write!(f, "Window: {}", calls.names.join(", ")),
            Self::Distinct { keys, .. } => write!(f, "Distinct: {}", comma_separated(keys)),
            Self::Sort { keys, .. } => write!(f, "Sort: {}", comma_separated(keys)),
            Self::Limit { page, .. } => write!(f, "Limit: {page}"),
            Self::Union { .. } => f.write_str("Union"),
            Self::InnerJoins(_) => f.write_str("Inner joins"),
            Self::Join(join) => join.fmt(f),
        }
    }
}

impl fmt::Display for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (side, strictness) = match (self.kind.keeps, self.kind.pairs) {
            ([false, false], Pairs::FirstFor(Side::Left)) => ("Left", " semi"),
            ([false, false], Pairs::FirstFor(Side::Right)) => ("Right", " semi"),
            ([false, false], _) => (if self.keys.is_empty() { "Cross" } else { "Inner" }, ""),
            ([true, true], _) => ("Full", ""),
            ([is_left, _], pairs) => (
                if is_left { "Left" } else { "Right" },
                match pairs {
                    Pairs::All => "",
                    Pairs::FirstFor(_) => " any",
                    Pairs::None => " anti",
                },
            ),
        };
        let keys = self.keys.iter().map(|key| format!("{} = {}", key.sides[0], key.sides[1]));
        let conditions = comma_separated(keys.chain(self.conditions.iter().map(Expr::to_string)));
        let build = if self.build == Side::Left { "left" } else { "right" };
        write!(f, "{side}{strictness} join on [{conditions}], holding the {build} side")?;
        self.estimated_rows.map_or(Ok(()), |rows| write!(f, ", estimated rows: {:.0}", rows.min(u64::MAX as f64)))
    }
}

impl Scan {
    /// It classifies all of the table's granules, and reads none.
    pub(crate) fn details(&self) -> Result<Vec<String>> {
        let (_, opaque) = PredicateBuilder::build(self)?;
        let join_filters =
            self.join_filters.iter().map(|(column, keys)| format!("{} in {} keys", self.column(*column), keys.count()));
        let order = self.order.iter().map(|key| SortKey {
            expr: self.column(key.column),
            direction: Direction { descending: key.descending, nulls_first: key.nulls_first },
        });
        let parts = [
            ("Where", comma_separated(&self.conditions)),
            ("Tested without an index", comma_separated(&opaque)),
            ("From a join", comma_separated(join_filters)),
            ("Order", comma_separated(order)),
            ("Limit", if self.page == Page::default() { String::new() } else { self.page.to_string() }),
        ];
        let parts = parts.iter().filter(|(_, text)| !text.is_empty());
        Ok(parts.map(|(label, text)| format!("{label}: {text}")).chain(self.granules()?).collect())
    }

    fn granules(&self) -> Result<Vec<String>> {
        let explanation = self.explanation()?;
        let mut lines = vec![format!("Granules: {}", explanation.granules_total)];
        for step in &explanation.steps {
            let index = match step.index {
                IndexUsed::MinMax => "minmax",
                IndexUsed::Set => "set",
                IndexUsed::Bloom => "bloom",
                IndexUsed::Token => "token",
            };
            lines.push(format!("  after the {index} index of {}: {}", self.column(step.column), step.granules_left));
        }
        if !explanation.steps.is_empty() {
            lines.push(format!(
                "  {} qualified, {} ambivalent",
                explanation.granules_qualified, explanation.granules_ambivalent
            ));
        }
        if let Some(((value, left), key)) = explanation.kth_min.as_ref().zip(self.order.first()) {
            let value = Expr::constant(value.columns[0].clone(), self.column(key.column).ty().clone());
            lines.push(format!("  after the k-th min, {value}: {left}"));
        }
        Ok(lines)
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.expr, self.direction)
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.descending { "DESC" } else { "ASC" })?;
        f.write_str(if self.nulls_first { " NULLS FIRST" } else { "" })
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.limit {
            Some(limit) => write!(f, "{limit}")?,
            None => f.write_str("all")?,
        }
        if self.offset > 0 { write!(f, " after {}", self.offset) } else { Ok(()) }
    }
}
