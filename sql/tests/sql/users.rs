//! What each kind of user may do and see.

use grainlog_sql::{Query, Rights, User};
use grainlog_types::ErrorCode;

use crate::harness::{Fixture, query};

const TABLE: &str = "CREATE TABLE t (d Date, n UInt8) PARTITION BY d ORDER BY d";

fn log_in(fixture: &mut Fixture, name: &str, rights: Rights) {
    fixture.session = fixture.database.session_for(User::new(name, rights), "").unwrap();
}

#[test]
fn each_statement_needs_its_rights() {
    let mut fixture = Fixture::with(&[TABLE]);
    for (needed, sql) in [
        (Rights::Read, "SELECT * FROM t"),
        (Rights::Read, "SELECT (SELECT count() FROM t)"),
        (Rights::Read, "EXPLAIN SELECT * FROM t"),
        (Rights::Ingest, "INSERT INTO t VALUES (1, 1)"),
        (Rights::Write, "INSERT INTO t SELECT * FROM t"),
        (Rights::Ingest, "CREATE DATABASE d"),
        (Rights::Ingest, "CREATE TABLE d.u (n UInt8) ORDER BY n"),
        (Rights::Write, "SYSTEM FLUSH TABLE t"),
        (Rights::Admin, "OPTIMIZE TABLE t"),
        (Rights::Admin, "DROP TABLE d.u"),
        (Rights::Admin, "DROP DATABASE d"),
    ] {
        for rights in [Rights::Ingest, Rights::Read, Rights::Write].into_iter().filter(|rights| !rights.include(needed))
        {
            log_in(&mut fixture, "ann", rights);
            let error = fixture.error(sql);
            assert!(error.code == ErrorCode::AccessDenied && error.message.contains("`ann`"), "{sql}: {error}");
        }
        log_in(&mut fixture, "ann", needed);
        if needed != Rights::Read {
            assert_eq!(fixture.send(Query { read_only: true, ..query(sql) }).unwrap_err().code, ErrorCode::Readonly);
        }
        fixture.run(sql);
    }
    for rights in [Rights::Ingest, Rights::Read] {
        log_in(&mut fixture, "ann", rights);
        assert!(fixture.run("SET max_threads = 1").is_empty());
        assert_eq!(fixture.run("DESCRIBE t").len(), 2);
    }
}

#[test]
fn only_an_admin_sees_and_stops_the_queries_of_others() {
    let mut fixture = Fixture::new();
    log_in(&mut fixture, "ann", Rights::Read);
    assert_eq!(fixture.run("SELECT currentUser()"), ["ann"]);
    let _running = fixture.start(query("SELECT 4242")).unwrap();
    for (name, rights, seen) in [("bob", Rights::Write, 0), ("ann", Rights::Read, 1), ("root", Rights::Admin, 1)] {
        log_in(&mut fixture, name, rights);
        for sql in [
            "SELECT 1 FROM system.query_log WHERE query = 'SELECT currentUser()' AND user = 'ann'",
            "SELECT 1 FROM system.processes WHERE startsWith(query, 'SELECT 4242')",
            "KILL QUERY WHERE user = 'ann'",
        ] {
            assert_eq!(fixture.run(sql).len(), seen, "{name}: {sql}");
        }
    }
}

#[test]
fn readonly_cannot_be_undone() {
    let mut fixture = Fixture::with(&[TABLE, "SET readonly = 1"]);
    for sql in ["DROP TABLE t", "SET readonly = 0", "SET readonly = DEFAULT", "DROP TABLE t SETTINGS readonly = 0"] {
        assert_eq!(fixture.error(sql).code, ErrorCode::Readonly, "{sql}");
    }
    assert_eq!(fixture.run("SELECT count() FROM t"), ["0"]);
}
