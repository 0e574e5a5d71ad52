//! `grainlog why`.

use std::io::{self, Write};

use anyhow::Result;
use chrono::SecondsFormat;
use grainlog_client::counted;
use grainlog_oncall::{Change, Changes, Period};
use grainlog_protocol::printable;
use grainlog_server::lines::{Moment, period_between, why};
use indicatif::HumanCount;

use super::flags::QuestionOptions;
use super::output::{Styles, on_one_line, remark, results, write_json_lines};

#[derive(clap::Args)]
#[command(mut_arg("from", |from| from.required(true)))]
#[command(mut_arg("to", |to| to.help("The end, which is left out: a time or an age [default: now]")))]
pub(crate) struct WhyOptions {
    /// The start of a normal time to compare with [default: the time before --from]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, requires = "baseline_to")]
    baseline_from: Option<Moment>,
    /// The end of that time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, requires = "baseline_from")]
    baseline_to: Option<Moment>,
    /// How many of the most telling changes to print
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    #[command(flatten)]
    pub(super) question: QuestionOptions,
}

pub(super) fn run(options: &WhyOptions) -> Result<()> {
    let (mut source, question) = options.question.open()?;
    let baseline = period_between(&mut *source, options.baseline_from, options.baseline_to)?;
    let limit = options.limit as usize;
    let (mut found, hints) = why(&mut *source, question, baseline, limit + 1)?;
    let has_more = found.changes.len() > limit;
    found.changes.truncate(limit);
    let mut out = results();
    if found.changes.is_empty() {
        remark(&format!("Nothing stands out. {}", summary(&found)));
    } else if options.question.json {
        write_json_lines(&found.changes, &mut out)?;
    } else {
        write_changes(&found, &mut out)?;
    }
    out.flush()?;
    if has_more {
        remark(&format!("These are the most telling {limit}. --limit prints more."));
    }
    hints.iter().for_each(|hint| remark(hint));
    Ok(())
}

pub(crate) fn write_changes(found: &Changes, out: &mut impl Write) -> io::Result<()> {
    let Styles { dim, bold } = Styles::of_results();
    writeln!(out, "{}", summary(found))?;
    for Change { change, what, rows, expected, search, sample, also, .. } in &found.changes {
        let (rows, expected) = (counted(*rows, "row"), rounded(*expected));
        writeln!(out, "\n{bold}{change}{bold:#}: {}\n  {rows}, against {expected} expected", on_one_line(what))?;
        let also = (!also.is_empty()).then(|| on_one_line(&also.join(", ")));
        // A search stays whole, as a piece of one would find other rows.
        let search = Some(printable(search, &[]).into_owned());
        for (label, text) in [("also", also), ("sample", sample.as_deref().map(on_one_line)), ("search", search)] {
            text.iter().try_for_each(|text| writeln!(out, "  {dim}{label}:{dim:#} {text}"))?;
        }
    }
    Ok(())
}

fn summary(Changes { period, baseline, rows, expected, .. }: &Changes) -> String {
    let (rows, expected) = (counted(*rows, "row"), rounded(*expected));
    format!("{rows} {}, against {expected} expected\nby the baseline {}.", span(period), span(baseline))
}

fn span(Period { from, to }: &Period) -> String {
    let [from, to] =
        [from, to].map(|end| end.map_or("any time".into(), |it| it.to_rfc3339_opts(SecondsFormat::Secs, true)));
    format!("from {from} to {to}")
}

fn rounded(expected: f64) -> String {
    if expected > 0.0 && expected < 9.95 {
        format!("{expected:.1}")
    } else {
        HumanCount(expected.round() as u64).to_string()
    }
}
