"""`patterns` groups messages as a person would, and each pattern's search finds just its rows."""

import random
from collections import Counter

from incidents import at, count, load, run, steady


def test_each_statement_is_one_pattern_with_an_exact_count(server, table):
    _, rows = steady(1, 3000)
    load(server, table, rows)
    found = run(server, "patterns", table, "region:east OR region:west")
    starts = Counter(row["message"].split()[0] for row in rows if row["region"] in ("east", "west"))
    assert {line["pattern"].split()[0]: line["rows"] for line in found} == starts
    assert [line["rows"] for line in found] == sorted(starts.values(), reverse=True)
    assert "user <*> signed in from <*>" in [line["pattern"] for line in found]
    for line in found:
        assert count(server, table, line["search"]) == line["rows"]
        assert line["sample"].split()[0] == line["pattern"].split()[0]


def test_the_searches_find_each_row_once_whatever_its_message(server, table):
    rng = random.Random(1)
    words = [
        "user",
        "ann",
        "bob",
        "failed",
        "7",
        "=",
        ":",
        '"',
        "'",
        "\\",
        "*",
        "<*>",
        "<_>",
        "(",
        ")",
        "OR",
        "-",
        "/a/b",
    ]
    words += ["\n", "\t", "é", "错误", "\0", "%", "x" * 200, "a.b", "...", "”"]
    messages = [rng.choice(["", " "]).join(rng.choices(words, k=rng.randrange(5))) for _ in range(400)]
    frames = "".join(f"\n\tat shop.Cart.step{step}(Cart.java:{step})" for step in range(2000))
    messages += [f"java.lang.IllegalStateException: no account{frames}", "long line " * 5000]
    rows = [{"ts": at(0), "n": n, "message": message} for n, message in enumerate(messages)]
    load(server, table, [*rows, {"ts": at(0), "n": len(rows)}])
    server.post(f"OPTIMIZE TABLE {table} FINAL")
    found = run(server, "patterns", table, "--limit", "1000")
    assert {"(no message)", "java.lang.IllegalStateException: no account"} <= {line["pattern"] for line in found}
    seen = []
    for line in found:
        sql = f"SELECT n FROM {table} WHERE search(unhex('{line['search'].encode().hex()}'))"
        own = server.post(sql).split()
        assert len(own) == line["rows"], line
        seen += map(int, own)
    assert sorted(seen) == list(range(len(rows) + 1))


def test_a_search_of_pasted_text_keeps_its_meaning_in_a_patterns_search(server, table):
    load(server, table, [{"message": text} for text in ["ERROR Error: 5 in dir C:\\", "ERROR 6", "fine"]])
    for search in ["dir C:\\", "ERROR Error:", "absent OR Error:"]:
        (line,) = run(server, "patterns", table, search)
        assert count(server, table, line["search"]) == line["rows"] == 1


def test_a_key_that_no_row_has_is_no_error(server, table):
    server.post(f"CREATE TABLE {table} (message String, tags Map(String, String)) ORDER BY ()")
    server.post(f"INSERT INTO {table} VALUES ('fine', {{'k': 'v'}})")
    assert [line["rows"] for line in run(server, "patterns", table, "fine -retry:*")] == [1]
