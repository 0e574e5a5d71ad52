//! Every route gives keys the same columns and types.

use super::requests::{answer, post};
use super::scratch::{Scratch, rows, success, tidy};
use crate::harness::Server;
use crate::line_sender;

/// Sends each text as a write of its own, by each route that takes its format, each to a server of its own.
fn by_each_route(texts: &[String], is_line_protocol: bool, check: impl Fn(&Server, &str)) {
    for route in ["/ingest", "import", "/write", "line port"].into_iter().take(if is_line_protocol { 4 } else { 2 }) {
        let (server, scratch) = (Server::start(), Scratch::new());
        for (number, text) in texts.iter().enumerate() {
            match route {
                "/ingest" => _ = answer(&post(&server, route, "", text), 200),
                "/write" => assert_eq!(post(&server, route, "", text).status, 204),
                "import" => {
                    scratch.append(&number.to_string(), text);
                    success(scratch.remote_command(&server, &[&number.to_string()]).output().unwrap());
                }
                _ => line_sender::send(server.line, text).unwrap(),
            }
        }
        check(&server, route);
    }
}

#[test]
fn types_drift_alike_on_every_route() {
    let lines = [
        "logs took=5i,status=\"-\",level=50i,id=9007199254740993i,n=1u\n",
        "logs took=\"10.50\",status=502i,level=\"error\",id=0.5,n=-1i\nlogs took=7i,status=\"007\",level=4\n",
    ];
    by_each_route(&lines.map(str::to_owned), true, |server, route| {
        let expected = [
            "5|NULL|NULL|-|error|9007199254740993|NULL|1",
            "10.5|10.50|502|NULL|error|NULL|0.5|-1",
            "7|NULL|NULL|007|warning|NULL|NULL|NULL",
        ];
        assert_eq!(rows(server, "took, took_str, status, status_str, level, id, id_str, n"), expected, "{route}");
    });
}

#[test]
fn thousands_of_keys_each_get_a_column_and_widen() {
    let text = |fraction: &str| (0..2500).map(|key| format!("{{\"k{key}\":{key}{fraction}}}\n")).collect::<String>();
    by_each_route(&[text(""), text(".5")], false, |server, route| {
        let sums = server.sql("SELECT count(), sum(k0), sum(k1200), sum(k2499), count(k2499) FROM logs");
        assert_eq!(tidy(&sums), ["5000|0.5|2400.5|4998.5|2"], "{route}");
    });
}

#[test]
fn keys_past_a_hundred_thousand_are_kept_in_the_map() {
    let row = |first: usize| {
        let members: Vec<_> = (first..first + 100).map(|key| format!("\"k{key}\":{key}")).collect();
        format!("{{{}}}\n", members.join(","))
    };
    let texts = [(0..100_100).step_by(100).map(row).collect(), "{\"k5\":\"five\",\"k6\":6.5,\"late\":1}\n".into()];
    by_each_route(&texts, false, |server, route| {
        let sql =
            "SELECT sum(k99998), sum(k6), max(_extra['k100099']), max(_extra['k5_str']), max(_extra['late']) FROM logs";
        assert_eq!(tidy(&server.sql(sql)), ["99998|12.5|100099|five|1"], "{route}");
    });
}
