//! Data that earlier releases wrote opens, whole. Each folder of `tests/formats` has a data folder, its backups, the
//! queries that give its rows, and the statements that stored them. From version 2, it also has them in an object store.
//! None of these may change once it is released.

use std::fs;
use std::path::{Path, PathBuf};

use super::{restored, serve, succeeds, text};
use crate::harness::Server;
use crate::http::{post, request};
use crate::line_sender::send;

/// Each table, the columns that it has of `rows.sql`, and which of the rows.
const TABLES: [(&str, &str, &str); 3] =
    [("fine", "*", "n < 350"), ("other.coarse", "*", "true"), ("lines", "n, level, uint64, message", "n > 0")];

/// On `fine`, an index narrows each of these.
const CONDITIONS: [&str; 9] = [
    "int16 = 60",
    "uint16 = 404",
    "uint64 = 4354685564936845354",
    "id = '61f0c404-5cb3-11e7-907b-a6006ad31123'",
    "hasToken(message, 'refused')",
    "has(mapValues(labels), '1')",
    "has(tags, '211')",
    "user = 'user3'",
    "labels['zone'] = '2'",
];

/// The rows of `keys.sql` in three requests: two that are merged, and one that stays in the log. The second widens `took`,
/// and the third widens `size` and brings `late`.
const KEY_REQUESTS: [(&str, &str); 3] = [
    ("n < 1200", "SYSTEM FLUSH TABLE keys"),
    ("n BETWEEN 1200 AND 2399", "OPTIMIZE TABLE keys FINAL"),
    ("n >= 2400", "SELECT 1"),
];

const KEY_CONDITIONS: [&str; 8] = [
    "true",
    "node = 'node-2'",
    "took > 90",
    "size = 300",
    "rare_number = 900",
    "hasToken(rare_text, 'job')",
    "request = lower(hex(reverse(toString(toUInt64(1234 * 11400714819323198485)))))",
    "late",
];

fn formats() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats")
}

fn versions() -> Vec<PathBuf> {
    fs::read_dir(formats()).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else if entry.file_name() != "reserve" && entry.file_name() != "flush-room" {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

/// The table remembers how much of the file it has, so a second import adds nothing.
fn import(server: &Server, version: &Path) {
    // The table keeps the file's path, which should not be that of a checkout.
    let folder = tempfile::tempdir().unwrap();
    let (file, port) = (folder.path().join("imported.jsonl"), server.native.port().to_string());
    fs::copy(version.join("imported.jsonl"), &file).unwrap();
    succeeds(&["import", text(&file), "--host", "127.0.0.1", "--port", &port]);
    assert_eq!(server.sql("SELECT message FROM logs ORDER BY ts"), "one\ntwo\n");
}

/// The query whose rows were sent as JSON to a table that ingest made. Version 1 has none.
fn keys_query(version: &Path) -> Option<String> {
    fs::read_to_string(version.join("keys.sql")).ok()
}

fn verify_keys(server: &Server, keys: &str) {
    let heading = post(server, "", format!("SELECT * FROM ({keys}) LIMIT 0 FORMAT TabSeparatedWithNames"));
    let names = heading.text().replace('\t', ",");
    for condition in KEY_CONDITIONS {
        let rows_of = |source: &str| server.sql(&format!("SELECT {names} FROM {source} WHERE {condition} ORDER BY n"));
        let found = rows_of("keys");
        assert!(!found.is_empty() && found.lines().eq(rows_of(&format!("({keys})")).lines()), "{condition}");
    }
}

fn verify(server: &Server, version: &Path) {
    let rows = fs::read_to_string(version.join("rows.sql")).unwrap();
    for (table, columns, stored) in TABLES {
        let source = format!("(SELECT * FROM ({rows}) WHERE {stored})");
        let same = |select: &str, condition: &str, order: &str| {
            let found =
                server.sql(&format!("SELECT {select} FROM {table} WHERE ({condition}) AND {stored} ORDER BY {order}"));
            let expected = server.sql(&format!("SELECT {select} FROM {source} WHERE {condition} ORDER BY n"));
            assert!(!found.is_empty() && found.lines().eq(expected.lines()), "{table}: {condition}");
        };
        same(columns, "true", "_seq");
        let conditions =
            CONDITIONS.iter().filter(|sql| columns == "*" || sql.contains("message") || sql.contains("uint64"));
        conditions.for_each(|condition| same("n", condition, "n"));
    }
    assert_eq!(server.sql("SELECT count(), countIf(twice = n * 2) FROM fine"), "350\t350\n");
    keys_query(version).inspect(|keys| verify_keys(server, keys));
}

#[test]
fn every_released_format_opens_with_every_row() {
    assert!(!versions().is_empty());
    for version in versions() {
        assert!(succeeds(&["check", "--data", text(&version.join("data"))]).ends_with("no damage.\n"));
        let server = serve(|data| copy_folder(&version.join("data"), data));
        // The format version in its trailer is what keeps an older release out.
        let catalog = fs::read(server.data().join("catalog")).unwrap();
        assert_eq!(catalog[catalog.len() - 16], 2);
        verify(&server, &version);
        import(&server, &version);
        // Old parts merge with new ones.
        TABLES.iter().for_each(|(table, ..)| _ = server.sql(&format!("OPTIMIZE TABLE {table} FINAL")));
        verify(&server, &version);
        verify(&restored(&version.join("backups"), &[]), &version);
    }
}

fn url_of(store: &Path) -> String {
    format!("file://{}", text(store))
}

#[test]
fn every_released_format_moves_up_to_a_store() {
    for version in versions() {
        let store = tempfile::tempdir().unwrap();
        let flags = ["--store", &url_of(store.path())];
        let mut moved = serve(|data| copy_folder(&version.join("data"), data));
        moved.restart_with(&flags);
        moved.terminate();
        let server = Server::start_with(&flags);
        verify(&server, &version);
        import(&server, &version);
    }
}

#[test]
fn every_released_store_opens_with_every_row() {
    let versions = Vec::from_iter(versions().into_iter().filter(|version| version.join("store").exists()));
    assert!(!versions.is_empty());
    for version in versions {
        let store = tempfile::tempdir().unwrap();
        copy_folder(&version.join("store"), store.path());
        assert!(succeeds(&["check", "--store", &url_of(store.path())]).ends_with("no damage.\n"));
        let server = Server::start_with(&["--store", &url_of(store.path())]);
        verify(&server, &version);
        import(&server, &version);
    }
}

#[test]
#[ignore = "it writes to the source tree: see docs/file-format.md"]
fn make_the_data_of_a_new_format() {
    for version in versions().into_iter().filter(|version| !version.join("data").exists()) {
        let [rows, create] = ["rows.sql", "create.sql"].map(|name| fs::read_to_string(version.join(name)).unwrap());
        let mut server = Server::start();
        // Only a table that is made on the fly has automatic indexes.
        send(server.line, "lines,level=info n=0u,uint64=0u,message=\"first\" 0\n").unwrap();
        create.split_terminator(";\n").for_each(|sql| _ = server.sql(&sql.replace("{rows}", &rows)));
        import(&server, &version);
        let keys = keys_query(&version).unwrap();
        for (condition, afterwards) in KEY_REQUESTS {
            let lines = post(&server, "", format!("SELECT * FROM ({keys}) WHERE {condition} FORMAT JSONEachRow"));
            assert_eq!(request(&server, "POST /ingest?table=keys", "", &lines.body).status, 200);
            server.sql(afterwards);
        }
        // So that the last rows stay in the log.
        server.kill();
        copy_folder(server.data(), &version.join("data"));
        succeeds(&["backup", "--data", text(server.data()), "--to", text(&version.join("backups"))]);
        server.restart_with(&["--store", &url_of(&version.join("store"))]);
        // A writer that stops leaves a checkpoint, and one that is killed leaves commits after it.
        server.terminate();
        server.restart();
        server.sql("CREATE DATABASE last");
    }
}
