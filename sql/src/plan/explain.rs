//! A plan as text: a step on each line, above its details and the steps that feed it.

use std::fmt;

use grainlog_engine::IndexUsed;
use grainlog_types::Result;

use super::{Join, OpenScan, Paging, Pairs, Plan, Side, SortKey, Tables};
use crate::expr::{Expr, comma_separated};
use crate::syntax::ast::Direction;

/// Gives the stages of a plan's top step, if nodes would share it.
type StagesOf<'a> = dyn Fn(&Plan) -> Result<Vec<String>> + 'a;

impl Plan {
    /// Adds the lines of a plan whose joins have been ordered.
    pub(crate) fn describe(
        &mut self,
        depth: usize,
        (tables, stages): (&dyn Tables, &StagesOf<'_>),
        lines: &mut Vec<String>,
    ) -> Result<()> {
        let mut details = stages(self)?;
        // The steps below one that is shared are part of its first stage.
        let below = if details.is_empty() { stages } else { &|_: &Self| Ok(Vec::new()) };
        if let Self::Scan(scan) = self {
            details.extend(OpenScan::new((**scan).clone(), tables)?.details()?);
        }
        push_step(lines, depth, &self.to_string(), &details);
        self.inputs_mut().into_iter().try_for_each(|input| input.describe(depth + 1, (tables, below), lines))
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
            Self::Scan(scan) => write!(f, "Scan {}", scan.table),
            Self::Numbers { start, count, .. } => write!(f, "Numbers: {count} from {start}"),
            Self::System { table, .. } => write!(f, "Read system.{table}"),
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
            Self::Distinct { keys, of_each: Some(page), .. } => write!(f, "Limit: {page} by {}", comma_separated(keys)),
            Self::Fill(filling) => write!(f, "Fill: {}", filling.columns.names[0]),
            Self::AtMostGroups { most, .. } => write!(f, "At most {most} groups"),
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

impl OpenScan {
    /// It classifies all of the table's granules, and reads none.
    pub(crate) fn details(&self) -> Result<Vec<String>> {
        let scan = &self.scan;
        let join_filters = self
            .useful_join_filters()
            .map(|(column, keys)| format!("{} in {} keys", scan.column(column), keys.count()));
        let parts = [
            ("Where", comma_separated(&scan.conditions)),
            ("Tested without an index", comma_separated(self.opaque_conditions()?)),
            ("From a join", comma_separated(join_filters)),
            ("Order", comma_separated(scan.order())),
            ("Limit", if scan.page == Paging::default() { String::new() } else { scan.page.to_string() }),
        ];
        let parts = parts.iter().filter(|(_, text)| !text.is_empty());
        Ok(parts.map(|(label, text)| format!("{label}: {text}")).chain(self.granules()?).collect())
    }

    fn granules(&self) -> Result<Vec<String>> {
        if !self.scan.shows_all_rows() {
            return Ok(vec!["Granules: not shown under a row filter".to_owned()]);
        }
        let explanation = self.explanation()?;
        let mut lines = vec![format!("Granules: {}", explanation.granules_total)];
        for step in &explanation.steps {
            let index = match step.index {
                IndexUsed::MinMax => "minmax",
                IndexUsed::Set => "set",
                IndexUsed::Bloom => "bloom",
                IndexUsed::Token => "token",
            };
            lines.push(format!(
                "  after the {index} index of {}: {}",
                self.scan.column(step.column),
                step.granules_left
            ));
        }
        if !explanation.steps.is_empty() {
            lines.push(format!(
                "  {} qualified, {} ambivalent",
                explanation.granules_qualified, explanation.granules_ambivalent
            ));
        }
        if let Some(((value, left), key)) = explanation.kth_min.as_ref().zip(self.scan.order().first()) {
            let value = Expr::constant(value.columns[0].clone(), key.expr.ty().clone());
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

impl fmt::Display for Paging {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.limit {
            Some(limit) => write!(f, "{limit}")?,
            None => f.write_str("all")?,
        }
        if self.offset > 0 { write!(f, " after {}", self.offset) } else { Ok(()) }
    }
}
