//! Joins: their order, their runtime filters, and that neither changes an answer.

use fastrand::Rng;

use crate::harness::{Fixture, pick};

/// `logs` has a hundred granules, and each holds one service.
fn star() -> Fixture {
    Fixture::with(&[
        "CREATE TABLE logs (service UInt16, n UInt32) ORDER BY service SETTINGS index_granularity = 20",
        "CREATE TABLE owners (service Int64, team String) ORDER BY service",
        "CREATE TABLE teams (team String, pager String) ORDER BY team",
        "INSERT INTO logs SELECT intDiv(number, 20), number FROM numbers(2000)",
        "INSERT INTO owners SELECT number, toString(number % 20) FROM numbers(100)",
        "INSERT INTO teams SELECT toString(number), concat('p', toString(number)) FROM numbers(20)",
        "OPTIMIZE TABLE logs FINAL",
    ])
}

#[test]
fn every_way_to_write_a_join_reads_the_large_table_last_and_prunes_it() {
    let mut fixture = star();
    let on = "logs.service = owners.service AND owners.team = teams.team";
    for from in [
        format!("logs, owners, teams WHERE {on} AND"),
        format!("logs, teams, owners WHERE {on} AND"),
        format!("teams, logs, owners WHERE {on} AND"),
        "owners JOIN logs USING service JOIN teams USING team WHERE".to_owned(),
        "teams JOIN (SELECT n, team FROM logs JOIN owners USING service) s USING team WHERE".to_owned(),
    ] {
        let sql = format!("SELECT count(), max(n) FROM {from} pager = 'p3'");
        assert_eq!(fixture.run(&sql), ["100\t1679"], "{sql}");
        let plan = fixture.run(&format!("EXPLAIN {sql}"));
        let scans: Vec<_> = plan.iter().filter_map(|line| line.trim().strip_prefix("Scan default.")).collect();
        assert_eq!(scans, ["teams", "owners", "logs"], "{plan:#?}");
        let estimate: u64 = plan[2].rsplit_once("estimated rows: ").unwrap().1.parse().unwrap();
        assert!((90..=110).contains(&estimate), "{plan:#?}");
        assert_eq!(fixture.logged(&sql, "granules_disqualified"), "95", "{sql}");
    }
}

#[test]
fn the_switches_turn_off_ordering_and_pruning() {
    let mut fixture = star();
    let join = "SELECT max(n) FROM owners JOIN logs USING service WHERE team = '3'";
    let within = "SELECT max(n) FROM logs WHERE service IN (SELECT service FROM owners WHERE team = '3')";
    for (sql, settings, pruned) in [
        (join, "use_join_cardinality = 1", "95"),
        (join, "use_join_cardinality = 0", "0"),
        (join, "enable_join_runtime_filters = 0", "0"),
        (within, "enable_join_runtime_filters = 1", "95"),
        (within, "enable_join_runtime_filters = 0", "0"),
    ] {
        let sql = format!("{sql} SETTINGS {settings}");
        assert_eq!(fixture.run(&sql), ["1679"]);
        assert_eq!(fixture.logged(&sql, "granules_disqualified"), pruned, "{sql}");
    }
}

#[test]
fn analyze_shows_what_each_step_did() {
    let plan = star().run("EXPLAIN ANALYZE SELECT max(n) FROM logs JOIN owners USING service WHERE team = '3'");
    let mut lines = plan.iter().map(|line| line.trim());
    for start in [
        "Aggregate: [max(n)] by [] (rows: 1, ",
        "Inner join on [service = service], holding the right side, estimated rows: ",
        "Scan default.owners (rows: 5, ",
        "Scan default.logs (rows: 100, ",
        "From a join: service in 5 keys",
        "after the minmax index of service: 5",
        "Read: 5 granules, 100 rows, ",
        "Total: ",
    ] {
        assert!(lines.any(|line| line.starts_with(start)), "no `{start}` in its place in {plan:#?}");
    }
}

fn random_tables(random: &mut Rng) -> Fixture {
    let mut fixture = Fixture::new();
    for table in ["a", "b", "c"] {
        fixture.run(&format!(
            "CREATE TABLE {table} (id UInt8, i Nullable(Int8), u UInt64, f Float32, s String) ORDER BY id \
             SETTINGS index_granularity = 2"
        ));
        let rows = (1..random.u8(2..14)).map(|id| {
            let cells = [
                pick(random, &["-1", "0", "1", "2", "NULL"]),
                pick(random, &["0", "1", "2", "18446744073709551615"]),
                pick(random, &["-0.0", "0", "1", "1.5", "-1", "nan"]),
                pick(random, &["''", "'x'", "'y'"]),
            ];
            format!("({id},{})", cells.join(","))
        });
        fixture.run(&format!("INSERT INTO {table} VALUES {}", rows.collect::<Vec<_>>().join(",")));
    }
    fixture
}

/// A condition on two tables.
fn link(random: &mut Rng, left: &str, right: &str) -> String {
    let [x, y] = [(); 2].map(|()| pick(random, &["i", "u", "f", "i + 1"]));
    let key = if random.u8(..4) == 0 { format!("{left}.s = {right}.s") } else { format!("{right}.{x} = {left}.{y}") };
    let more = pick(random, &["", "", " AND @.u != 1", " AND #.s = 'x'", " AND @.id < #.id", " AND @.u = #.u"]);
    format!("{key}{}", more.replace('@', left).replace('#', right))
}

#[test]
fn hashing_ordering_and_pruning_agree_with_testing_every_pair() {
    let kinds = [
        "",
        "",
        "",
        "LEFT",
        "RIGHT",
        "FULL",
        "LEFT SEMI",
        "RIGHT SEMI",
        "LEFT ANTI",
        "RIGHT ANTI",
        "ANY LEFT",
        "ANY RIGHT",
    ];
    for seed in 0..5 {
        let random = &mut Rng::with_seed(seed);
        let mut fixture = random_tables(random);
        for _ in 0..50 {
            let (first, second) = (pick(random, &kinds), pick(random, &kinds));
            let other = pick(random, &["a", "b"]);
            let (first_on, second_on) = (link(random, "a", "b"), link(random, other, "c"));
            let filter = pick(random, &["1", "a.u = 0", "b.u = 0", "c.s != 'x'", "a.i IS NULL", "a.u + c.u = 1"]);
            // Which of several matches the second join takes depends on the order of the first one's rows.
            let shown = if matches!(second, "RIGHT SEMI" | "ANY RIGHT") { "c.id" } else { "a.id, b.id, c.id" };
            let filter = if shown == "c.id" { "c.s != 'x'" } else { filter };
            // No key is found within an OR, and nothing is moved below a LIMIT.
            let plain = fixture.run(&format!(
                "SELECT {shown} FROM (SELECT * FROM (SELECT a.*, b.*, c.* FROM a {first} JOIN b ON ({first_on}) OR a.id + b.id > 99 \
                 {second} JOIN c ON ({second_on}) OR a.id + b.id + c.id > 99) LIMIT 9999) WHERE {filter} ORDER BY {shown} \
                 SETTINGS use_join_cardinality = 0"
            ));
            let sql = format!(
                "SELECT {shown} FROM a {first} JOIN b ON {first_on} {second} JOIN c ON {second_on} WHERE {filter} \
                 ORDER BY {shown} SETTINGS use_join_cardinality = {}, enable_join_runtime_filters = {}",
                random.u8(..4) > 0,
                random.u8(..4) > 0,
            );
            assert_eq!(fixture.run(&sql), plain, "seed {seed}: {sql}");
        }
    }
}

#[test]
fn ties_do_not_depend_on_the_order_of_joins() {
    let mut fixture = star();
    let sql =
        "SELECT n FROM teams JOIN owners USING team JOIN logs USING service ORDER BY n % 2 DESC LIMIT 3 OFFSET 50";
    let [ordered, as_written] = [1, 0].map(|on| fixture.run(&format!("{sql} SETTINGS use_join_cardinality = {on}")));
    assert_eq!((ordered.len(), &ordered), (3, &as_written));
}
