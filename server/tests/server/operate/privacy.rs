use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{lines, succeeds, text};
use crate::cli;
use crate::harness::{BINARY, Server};
use crate::line_sender::send;

fn paths_under(path: &Path) -> Vec<PathBuf> {
    let inner = fs::read_dir(path).into_iter().flatten().flat_map(|entry| paths_under(&entry.unwrap().path()));
    inner.chain([path.to_owned()]).collect()
}

fn is_open_to_others(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.permissions().mode() & 0o007 != 0)
}

#[test]
fn data_backups_and_what_is_restored_are_closed_to_other_accounts() {
    let (server, scratch) = (Server::start(), TempDir::new().unwrap());
    send(server.line, &lines("logs", 1, 0..5)).unwrap();
    server.sql("SYSTEM FLUSH TABLE logs");
    send(server.line, &lines("logs", 1, 5..9)).unwrap();
    let (backups, restored) = (scratch.path().join("backups"), scratch.path().join("restored"));
    fs::create_dir(&backups).unwrap();
    fs::set_permissions(&backups, Permissions::from_mode(0o755)).unwrap();
    succeeds(&["backup", "--data", text(server.data()), "--to", text(&backups)]);
    succeeds(&["restore", "--from", text(&backups), "--data", text(&restored)]);
    let mut open = [server.data(), &backups, &restored].map(paths_under).concat();
    open.retain(|path| is_open_to_others(path));
    assert!(open.is_empty(), "{open:?}");
}

#[test]
fn a_folder_that_was_open_is_closed_at_the_start_unless_it_has_another_use() {
    for is_shared in [false, true] {
        let mut server = Server::start();
        send(server.line, &lines("logs", 1, 0..5)).unwrap();
        server.terminate();
        if is_shared {
            fs::write(server.data().join("notes.txt"), "").unwrap();
        }
        paths_under(server.data())
            .iter()
            .for_each(|path| fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap());
        server.restart();
        let open = ["", "notes.txt", "tables", "catalog"].map(|name| is_open_to_others(&server.data().join(name)));
        assert_eq!(open, [is_shared, is_shared, false, false]);
    }
}

#[test]
fn a_place_on_another_machine_is_not_taken_for_a_local_folder() {
    let (server, scratch) = (Server::start(), TempDir::new().unwrap());
    let data = text(server.data());
    for place in ["s3://logs/prod", "gs://logs", "nas:/backups", "ada@nas:backups"] {
        let commands: [&[&str]; 3] = [
            &["backup", "--data", data, "--to", place],
            &["restore", "--data", "new", "--from", place],
            &["serve", "--data", place, "--native", "127.0.0.1:0", "--http", "127.0.0.1:0", "--line", "127.0.0.1:0"],
        ];
        // Backups may go to a bucket.
        for arguments in &commands[if place.contains("://") { 2 } else { 0 }..] {
            let mut command = Command::new(BINARY);
            command.args(*arguments).current_dir(&scratch).stdout(Stdio::piped()).stderr(Stdio::piped());
            let (success, _, stderr) = cli::finish(command.spawn().unwrap());
            assert!(!success && stderr.contains("must be a local folder"), "{arguments:?}: {stderr}");
        }
    }
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
}
