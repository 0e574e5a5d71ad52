//! The lines before and after each match, from the match's own source and whatever the search.

use std::collections::{HashMap, HashSet};

use grainlog_oncall::Source;
use grainlog_types::Result;
use grainlog_types::lexer::quote_string;

use super::line::Line;
use super::search::LineSearch;

/// How many lines to show on each side of a match.
#[derive(Clone, Copy)]
pub struct Surroundings {
    /// Earlier ones.
    pub before: usize,
    /// Later ones.
    pub after: usize,
}

/// A line of a run.
pub struct Neighbour {
    /// What it holds.
    pub line: Line,
    /// Whether it is one of the matches, and not only near one.
    pub is_match: bool,
}

impl LineSearch {
    /// Runs of lines, each the oldest first, in the order of their first matches. Matches whose surroundings overlap or
    /// touch share a run, so no line is there twice.
    pub fn with_context(
        &self,
        source: &mut dyn Source,
        matches: Vec<Line>,
        Surroundings { before, after }: Surroundings,
    ) -> Result<Vec<Vec<Neighbour>>> {
        let (mut runs, mut shown) = (Runs::default(), HashMap::new());
        let match_numbers: Vec<_> = matches.iter().map(|line| line.seq).collect();
        for line in matches {
            let earlier = if before > 0 { self.beside(source, &line, Side::Before, before)? } else { Vec::new() };
            // One more, which is not shown, joins a run that starts right after this one.
            let mut later = self.beside(source, &line, Side::After, after + 1)?;
            runs.touching.extend(later.get(after).map(|next| (line.seq, next.seq)));
            later.truncate(after);
            for neighbour in earlier.into_iter().chain(later) {
                runs.join(line.seq, neighbour.seq);
                shown.entry(neighbour.seq).or_insert(neighbour);
            }
            shown.insert(line.seq, line);
        }
        Ok(runs.arrange(shown, &match_numbers))
    }

    /// The nearest lines on one side.
    fn beside(&self, source: &mut dyn Source, line: &Line, side: Side, limit: usize) -> Result<Vec<Line>> {
        let (sign, direction) = if side == Side::Before { ("<", "DESC") } else { (">", "ASC") };
        let (mut beyond, mut order) = (format!("_seq {sign} {}", line.seq), format!("_seq {direction}"));
        match (self.table.time(), line.time.as_deref().map(quote_string)) {
            (Ok(time), Some(own)) => {
                beyond = format!("{time} {sign}= {own} AND ({time} {sign} {own} OR {beyond})");
                order = format!("{time} {direction}, {order}");
            }
            // A row with no time is near only others that have none.
            (Ok(time), None) => beyond += &format!(" AND {time} IS NULL"),
            (Err(_), _) => {}
        }
        let (same_source, arrived) = (quote_string(&line.source), self.arrived());
        let clauses = format!("search({same_source}) AND {beyond} AND _seq < {arrived} ORDER BY {order} LIMIT {limit}");
        self.reader.read(source, &clauses)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Before,
    After,
}

/// Which lines belong together, by their `_seq`: a union-find.
#[derive(Default)]
struct Runs {
    /// A line that is not among the keys stands for its run.
    parents: HashMap<u64, u64>,
    /// A match and the first line past its surroundings. They belong together if that line is shown.
    touching: Vec<(u64, u64)>,
}

impl Runs {
    fn run_of(&mut self, mut seq: u64) -> u64 {
        while let Some(&parent) = self.parents.get(&seq) {
            let grandparent = self.parents.get(&parent).copied().unwrap_or(parent);
            self.parents.insert(seq, grandparent);
            seq = grandparent;
        }
        seq
    }

    fn join(&mut self, one: u64, other: u64) {
        let (one, other) = (self.run_of(one), self.run_of(other));
        if one != other {
            self.parents.insert(other, one);
        }
    }

    fn arrange(mut self, shown: HashMap<u64, Line>, matches: &[u64]) -> Vec<Vec<Neighbour>> {
        for (line, next) in std::mem::take(&mut self.touching).into_iter().filter(|(_, next)| shown.contains_key(next))
        {
            self.join(line, next);
        }
        let (is_match, mut runs) = (HashSet::<_>::from_iter(matches), HashMap::<_, Vec<_>>::new());
        for (seq, line) in shown {
            runs.entry(self.run_of(seq)).or_default().push(Neighbour { line, is_match: is_match.contains(&seq) });
        }
        // One column's times all have the same digits, so their text is in their order.
        let in_order = |mut run: Vec<Neighbour>| {
            run.sort_by(|a, b| (&a.line.time, a.line.seq).cmp(&(&b.line.time, b.line.seq)));
            run
        };
        matches.iter().filter_map(|seq| runs.remove(&self.run_of(*seq))).map(in_order).collect()
    }
}
