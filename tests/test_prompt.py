"""`grainlog client` as a person meets it, through a real terminal device."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

import pytest
from conftest import BINARY, ENDLESS, PATIENCE

PROMPT = "grainlog> "
CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"
WIDTH = 60


class Terminal:
    def __init__(self, server, home):
        self.keyboard, device = pty.openpty()
        termios.tcsetwinsize(device, (24, WIDTH))
        self.process = subprocess.Popen(
            [BINARY, "client", "--port", str(server.native)],
            stdin=device,
            stdout=device,
            stderr=device,
            env={"HOME": str(home), "TERM": "xterm", "NO_COLOR": "1"},
            # Ctrl-C becomes a signal only on a process's controlling terminal.
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, struct.pack("i", 0)),
        )
        os.close(device)
        self.unread = b""
        self.expect(PROMPT)

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def expect(self, text):
        """Returns all that was shown up to the end of `text`."""
        deadline = time.monotonic() + PATIENCE
        while text.encode() not in self.unread:
            assert time.monotonic() < deadline, f"no {text!r} in {self.unread[-2000:]!r}"
            if select.select([self.keyboard], [], [], 1)[0]:
                self.unread += os.read(self.keyboard, 65536)
        before, found, self.unread = self.unread.partition(text.encode())
        return (before + found).decode()

    def until_prompt(self):
        """The editor turns bracketed paste on as it begins to read."""
        return self.expect("\x1b[?2004h") + self.expect(PROMPT)

    def run(self, keys):
        """Enters a statement, and returns what follows its echo."""
        self.type(keys + "\r")
        self.expect("\x1b[?2004l")
        return self.until_prompt()

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)


@pytest.fixture
def terminal(server, tmp_path):
    terminal = Terminal(server, tmp_path)
    yield terminal
    terminal.close()


def test_a_statement_spans_lines_and_ends_with_a_footer(terminal, table):
    assert "Ok in" in terminal.run(f"CREATE TABLE {table} (n UInt8) ENGINE = MergeTree ORDER BY n;")
    assert "Wrote 2 rows" in terminal.run(f"INSERT INTO {table} VALUES (1), (20);")
    shown = terminal.run(f"SELECT n\rFROM {table}\rORDER BY n;")
    assert "│  1 │\r\n│ 20 │" in shown
    assert re.search(r"2 rows in [\d.]+ m?s\. Read 1 of 1 granule \(2 rows\)\.", shown)
    assert "Removed 1 row in" in terminal.run(f"DELETE FROM {table} WHERE n = 1;")
    assert "UNKNOWN_IDENTIFIER" in terminal.run("SELECT missing;")
    assert "answer: 42" in terminal.run(r"SELECT 42 AS answer\G")
    terminal.type(CTRL_D)
    assert terminal.process.wait(PATIENCE) == 0


def test_a_table_fits_the_terminal(terminal):
    shown = terminal.run(f"SELECT '{'word ' * 40}' AS text;")
    assert shown.count("word") == 40
    assert {len(line) for line in shown.splitlines() if line.startswith(("│", "└"))} == {WIDTH}


@pytest.mark.parametrize("ending", [";", r"\G", " FORMAT TabSeparated;", " FORMAT CSV;", " FORMAT Native;"])
def test_log_text_cannot_command_the_terminal(terminal, ending):
    shown = terminal.run(r"SELECT '\x1b]0;title\x07' AS text" + ending)
    assert r"\u{1b}]0;title" in shown
    assert "\x07" not in shown


def test_ctrl_c_cancels_the_statement_and_keeps_the_prompt(terminal):
    for _ in range(2):
        terminal.type(ENDLESS + ";\r")
        terminal.expect("rows/s")
        terminal.type(CTRL_C)
        assert "Cancelled after" in terminal.until_prompt()
    terminal.type("SELECT half a thought" + CTRL_C)
    terminal.until_prompt()
    assert "│ 7 │" in terminal.run("SELECT 3 + 4 AS n;")


def test_tab_completes_what_the_server_knows(terminal):
    terminal.run("CREATE TABLE visits (`the page` String) ENGINE = MergeTree ORDER BY `the page`;")
    terminal.run("INSERT INTO visits VALUES ('Home');")
    shown = terminal.run("SEL\t hasTokenC\t`the\t, 'home') AS n FROM vis\t SETTINGS max_thr\t = 1;")
    assert "│ 1 │" in shown


def test_history_outlives_the_client(server, terminal, tmp_path):
    terminal.run("SELECT 6 *\r7 AS n;")
    later = Terminal(server, tmp_path)
    try:
        assert "│ 42 │" in later.run(UP)
    finally:
        later.close()


def test_the_client_reconnects_with_its_settings(server, terminal):
    setting = "SELECT value FROM system.settings WHERE name = 'use_skip_indexes';"
    terminal.run("SET use_skip_indexes = 0;")
    server.stop()
    assert "grainlog serve" in terminal.run(setting)
    server.start()
    shown = terminal.run(setting)
    assert "Reconnected" in shown
    assert "│ 0     │" in shown


def test_a_wide_row_leaves_out_its_nulls(terminal):
    nulls = ", ".join(f"NULL AS absent_{n}" for n in range(12))
    wide = f"SELECT 7 AS n, 'ᴺᵁᴸᴸ' AS lookalike, {nulls}"
    for ending in [";", r"\G"]:
        assert "\r\nn:         7\r\nlookalike: ᴺᵁᴸᴸ\r\n(12 columns have no value)\r\n" in terminal.run(wide + ending)
    assert "absent_11: ᴺᵁᴸᴸ" in terminal.run(f"{wide} FORMAT Vertical;")
    assert "│ ᴺᵁᴸᴸ │" in terminal.run("SELECT NULL AS n;")
