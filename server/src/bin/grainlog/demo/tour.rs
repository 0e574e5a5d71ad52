//! The headline queries, each with the optimisations off and on.

use std::io::{self, Write};

use anyhow::ensure;
use grainlog_client::{Answer, Client};
use indicatif::HumanCount;

const SWITCHES: [&str; 4] =
    ["use_skip_indexes", "use_skip_indexes_for_top_k", "use_top_k_dynamic_filtering", "optimize_read_in_order"];

/// The run with the median time is shown.
const RUNS: usize = 3;

const QUERIES: [(&str, &str); 4] = [
    (
        "The newest lines that hold a word",
        "SELECT ts, service, message FROM logs WHERE hasToken(message, 'refused') ORDER BY ts DESC LIMIT 3",
    ),
    (
        "The slowest requests, although the table is sorted by time",
        "SELECT latency_ms, host, message FROM logs ORDER BY latency_ms DESC LIMIT 3",
    ),
    (
        "One service's latest failures",
        "SELECT ts, status, message FROM logs WHERE service = 'payments' AND status >= 500 ORDER BY ts DESC LIMIT 3",
    ),
    ("A rare substring, in any letter case", "SELECT count() FROM logs WHERE message ILIKE '%DeadLock%'"),
];

pub(super) fn tour(client: &mut Client, out: &mut impl Write) -> anyhow::Result<()> {
    for (number, (title, sql)) in (1..).zip(QUERIES) {
        writeln!(out, "{number}. {title}\n\n   {sql}\n")?;
        let (off, on) = (measure(client, sql, false)?, measure(client, sql, true)?);
        ensure!(off.to_tab_separated()? == on.to_tab_separated()?, "The optimisations changed the answer to {sql}");
        writeln!(out, "{}\n", on.to_table()?.trim_end())?;
        writeln!(out, "   {:13} {:>12} {:>12} {:>20}", "optimisations", "time", "rows read", "granules read")?;
        write_costs("off", &off, out)?;
        write_costs("on", &on, out)?;
        let ratio = off.elapsed.as_secs_f64() / on.elapsed.as_secs_f64();
        writeln!(out, "   The same answer, at {ratio:.1}× the speed.\n")?;
    }
    Ok(writeln!(out, "The optimisations are these settings, all on by default:\n{}.\n", SWITCHES.join(", "))?)
}

fn measure(client: &mut Client, sql: &str, is_optimised: bool) -> anyhow::Result<Answer> {
    let settings = SWITCHES.map(|name| format!("{name} = {}", u8::from(is_optimised))).join(", ");
    let sql = format!("{sql} SETTINGS {settings}");
    let mut answers = (0..RUNS).map(|_| client.query(&sql)).collect::<Result<Vec<_>, _>>()?;
    answers.sort_by_key(|answer| answer.elapsed);
    Ok(answers.swap_remove(RUNS / 2))
}

fn write_costs(label: &str, answer: &Answer, out: &mut impl Write) -> io::Result<()> {
    let milliseconds = answer.elapsed.as_secs_f64() * 1000.0;
    let rows = HumanCount(answer.read_rows).to_string();
    let granules = format!("{} of {}", HumanCount(answer.granules_read), HumanCount(answer.granules_total));
    writeln!(out, "   {label:13} {milliseconds:>9.2} ms {rows:>12} {granules:>20}")
}
