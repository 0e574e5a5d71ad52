//! `grainlog patterns`.

use std::io::{self, Write};

use anyhow::Result;
use grainlog_client::counted;
use grainlog_oncall::{Patterns, patterns};
use grainlog_server::lines::advised;
use indicatif::HumanCount;

use super::flags::QuestionOptions;
use super::output::{Styles, on_one_line, remark, results, write_json_lines};

#[derive(clap::Args)]
pub(crate) struct PatternsOptions {
    /// How many of the commonest patterns to print
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u32,
    #[command(flatten)]
    pub(super) question: QuestionOptions,
}

pub(super) fn run(options: &PatternsOptions) -> Result<()> {
    let (mut source, question) = options.question.open()?;
    let found = patterns(&mut *source, &question, options.limit as usize);
    let (found, hints) = advised(&mut *source, &question, found, |found| found.rows > 0)?;
    let mut out = results();
    if options.question.json {
        write_json_lines(&found.patterns, &mut out)?;
    } else {
        write_patterns(&found, &mut out)?;
    }
    out.flush()?;
    if found.rows == 0 {
        remark("No line matches.");
    } else if found.distinct > found.patterns.len() {
        let (shown, all) = (HumanCount(found.patterns.len() as u64), counted(found.distinct as u64, "pattern"));
        remark(&format!("These are the commonest {shown} of {all}. --limit prints more."));
    }
    hints.iter().for_each(|hint| remark(hint));
    Ok(())
}

/// A line for each: its rows, their share, their level and the pattern.
fn write_patterns(Patterns { rows, patterns, .. }: &Patterns, out: &mut impl Write) -> io::Result<()> {
    let Styles { dim, bold } = Styles::of_results();
    let counts: Vec<_> = patterns.iter().map(|pattern| HumanCount(pattern.rows).to_string()).collect();
    let levels: Vec<_> = patterns.iter().map(|it| it.level.as_deref().map(on_one_line).unwrap_or_default()).collect();
    let width = |texts: &[String]| texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
    let (count_width, level_width) = (width(&counts), width(&levels));
    for ((pattern, count), level) in patterns.iter().zip(counts).zip(levels) {
        let share = 100.0 * pattern.rows as f64 / *rows as f64;
        let level = if level_width > 0 { format!("{bold}{level:level_width$}{bold:#}  ") } else { level };
        writeln!(out, "{count:>count_width$}  {dim}{share:5.1}%{dim:#}  {level}{}", on_one_line(&pattern.pattern))?;
    }
    Ok(())
}
