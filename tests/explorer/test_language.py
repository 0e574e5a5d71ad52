"""Random searches through `search()`, against a plain scan that knows only the language's rules."""

import random
import re

from .logs import send

WORDS = ["time", "Timeout", "out", "reset", "RESET", "ssh2", "15", "15ms", "10.0.0.7", "beef42", "é", "no_retry", "a%"]
GAPS = [" ", " ", " ", ", ", "=", "\n"]


def random_row(rng, number):
    message = "".join(rng.choice(WORDS) + rng.choice(GAPS) for _ in range(rng.randrange(4))) + rng.choice(WORDS)
    fields = {"message": message, "level": rng.choice(["error", "ERROR", "info", ""]), "status": rng.randrange(6)}
    return {"id": number} | {name: value for name, value in fields.items() if number == 0 or rng.random() < 0.85}


def holds(message, text, is_prefix):
    """An end that is an ASCII letter or digit must not be in the middle of a word."""

    def edge(character, look):
        return look if character.isascii() and character.isalnum() else ""

    in_word = "[a-z0-9\x80-\U0010ffff]"
    end = "" if is_prefix else edge(text[-1], f"(?!{in_word})")
    return re.search(edge(text[0], f"(?<!{in_word})") + re.escape(text) + end, message, re.IGNORECASE) is not None


def random_search(rng, depth):
    """Its text, and its test of a row."""
    if depth > 0 and rng.random() < 0.7:
        (a, is_a), (b, is_b) = random_search(rng, depth - 1), random_search(rng, depth - 1)
        return rng.choice(
            [
                (f"({a} OR {b})", lambda row: is_a(row) or is_b(row)),
                (f"({a} {b})", lambda row: is_a(row) and is_b(row)),
                (f"({a} AND NOT {b})", lambda row: is_a(row) and not is_b(row)),
                (f"(-{a})", lambda row: not is_a(row)),
            ]
        )
    word, number = rng.choice(WORDS), rng.randrange(6)
    phrase, prefix = f"{word} {rng.choice(WORDS)}", word[: rng.randint(1, 4)]
    return rng.choice(
        [
            (word, lambda row: holds(row.get("message", ""), word, False)),
            (f'"{phrase}"', lambda row: holds(row.get("message", ""), phrase, False)),
            (f"{prefix}*", lambda row: holds(row.get("message", ""), prefix, True)),
            ("level:Error", lambda row: row.get("level", "").lower() == "error"),
            ('level:"error"', lambda row: row.get("level") == "error"),
            ("level:*", lambda row: bool(row.get("level"))),
            (f"status:>={number}", lambda row: row.get("status", -1) >= number),
            (f"status:{{1 TO {number}]", lambda row: 1 < row.get("status", -1) <= number),
        ]
    )


def test_a_search_finds_what_a_plain_scan_does(server, table):
    rng = random.Random(3)
    rows = [random_row(rng, number) for number in range(3000)]
    with server.client() as client:
        send(server, table, rows[:2500])
        client.execute(f"SYSTEM FLUSH TABLE {table}")
        send(server, table, rows[2500:])
        for _ in range(120):
            query, is_match = random_search(rng, rng.randrange(3))
            sql = f"SELECT id FROM {table} WHERE search(%(query)s) ORDER BY id"
            found = client.execute(sql, {"query": query}, settings={"use_skip_indexes": int(rng.random() < 0.8)})
            assert found == [(row["id"],) for row in rows if is_match(row)], query
