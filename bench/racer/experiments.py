"""For each technique, queries that it should speed up and queries that it cannot."""

import itertools
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

SKIP_INDEXES = "use_skip_indexes"
KTH_MIN = "use_skip_indexes_for_top_k"
THRESHOLD = "use_top_k_dynamic_filtering"


@dataclass(frozen=True)
class Case:
    name: str
    sql: str | Mapping[str, str]
    """A statement, or several labelled ways to write one."""
    can_help: bool = True


@dataclass(frozen=True)
class Experiment:
    switched: Sequence[str]
    cases: Sequence[Case]
    held_off: Sequence[str] = ()
    """Techniques that would skip the same work, and so hide the one under test."""


def tables(rows: int) -> list[str]:
    """Tables with shapes that the logs lack."""
    scattered = "number * 2654435761 % 1000003"
    rising = f"number + {scattered} % 1000"
    return [
        "CREATE TABLE runs (key UInt32, other UInt32) ENGINE = MergeTree ORDER BY key",
        f"INSERT INTO runs SELECT intDiv(number, 1000), {scattered} FROM numbers({rows * 3 // 8})",
        "OPTIMIZE TABLE runs FINAL",
        "CREATE TABLE events (n UInt32, rising UInt64, maybe Nullable(UInt64), real Float64, text String, "
        "cycle UInt16, scattered UInt32) ENGINE = MergeTree ORDER BY n",
        f"INSERT INTO events SELECT number, {rising}, nullIf({rising}, number), ({rising}) / 8, "
        f"toString(1000000000 + {rising}), number % 256, {scattered} FROM numbers({rows})",
        "OPTIMIZE TABLE events FINAL",
    ]


def experiments(rows: int, rng: random.Random) -> list[Experiment]:
    return [
        skip_indexes(),
        kth_min(),
        top_k_of_any_kind(rows),
        threshold(),
        read_in_order(),
        sorted_in(rng),
        adaptive_driver(),
        join_cardinality(),
        runtime_filters(rows),
    ]


def skip_indexes() -> Experiment:
    total = "SELECT count(), sum(bytes) FROM logs WHERE"
    cases = [
        Case("a rare word", f"{total} hasToken(message, 'deadlock')"),
        Case("a rare substring", f"{total} message ILIKE '%of Memo%'"),
        Case("one customer", f"{total} customer = 250000"),
        Case("a rare range", f"{total} latency_ms > 50000"),
        Case("a range that every granule straddles", f"{total} bytes > 1500", can_help=False),
    ]
    return Experiment([SKIP_INDEXES], cases)


def kth_min() -> Experiment:
    cases = [
        Case("the newest", "SELECT * FROM logs ORDER BY ts DESC LIMIT 100"),
        Case("the slowest", "SELECT * FROM logs ORDER BY latency_ms DESC LIMIT 10"),
        Case("a tie in every granule", "SELECT n FROM events ORDER BY cycle DESC, scattered LIMIT 100", can_help=False),
    ]
    return Experiment([KTH_MIN], cases)


def top_k_of_any_kind(rows: int) -> Experiment:
    def top(key: str, where: str = "") -> str:
        return f"SELECT n FROM events {where} ORDER BY {key} DESC LIMIT 100"

    def many(key: str) -> str:
        return f"SELECT count(), sum(n) FROM (SELECT n FROM events ORDER BY {key} DESC LIMIT {rows // 4})"

    cases = [
        Case("a nullable key", top("maybe")),
        Case("a float key", top("real")),
        Case("a string key", top("text")),
        Case("under a WHERE that qualifies granules", top("rising", f"WHERE real < {rows // 16}")),
        Case(f"K = {rows // 4:,}, in order of arrival", many("rising")),
        Case(f"K = {rows // 4:,}, scattered", many("scattered"), can_help=False),
    ]
    return Experiment([KTH_MIN, THRESHOLD], cases)


def threshold() -> Experiment:
    def top(condition: str) -> str:
        return f"SELECT ts, bytes FROM logs WHERE {condition} ORDER BY bytes DESC LIMIT 5"

    cases = [
        Case("a common ILIKE", top("message ILIKE '%Order%'")),
        Case("a common expression", top("position(lower(message), 'order') > 0")),
        Case("an ILIKE that matches nothing", top("message ILIKE '%Zebra%'"), can_help=False),
        Case("an expression that matches nothing", top("position(lower(message), 'zebra') > 0"), can_help=False),
    ]
    return Experiment([THRESHOLD], cases, held_off=[SKIP_INDEXES, KTH_MIN])


def read_in_order() -> Experiment:
    cases = [
        Case("the key and another, ascending", "SELECT * FROM runs ORDER BY key, other LIMIT 1052"),
        Case("the key and another, descending", "SELECT * FROM runs ORDER BY key DESC, other DESC LIMIT 1052"),
        Case("another column first", "SELECT * FROM runs ORDER BY other, key LIMIT 1052", can_help=False),
    ]
    return Experiment(["optimize_read_in_order"], cases, held_off=[SKIP_INDEXES, KTH_MIN, THRESHOLD])


def sorted_in(rng: random.Random) -> Experiment:
    def among(count: int) -> str:
        members = ", ".join(map(str, rng.sample(range(1_000_000), count)))
        return f"SELECT count() FROM events WHERE scattered IN ({members})"

    requests = ", ".join(f"'{rng.getrandbits(64):016x}'" for _ in range(55))
    cases = [
        Case("55 integers", among(55)),
        Case("100,000 integers", among(100_000)),
        Case("55 scattered strings", f"SELECT count() FROM logs WHERE request_id IN ({requests})", can_help=False),
    ]
    return Experiment(["use_sorted_in_filter"], cases, held_off=[SKIP_INDEXES])


def adaptive_driver() -> Experiment:
    def every_order(**conditions: str) -> dict[str, str]:
        return {
            ", ".join(names): "SELECT count() FROM logs WHERE " + " AND ".join(conditions[name] for name in names)
            for names in itertools.permutations(conditions)
        }

    mixed = every_order(costly="message ILIKE '%Order%'", common="bytes > 200", rare="latency_ms > 2000")
    alike = every_order(most="request_id ILIKE '%A%'", some="message ILIKE '%Order%'", few="host ILIKE '%Mailer-12%'")
    even = "SELECT count() FROM logs WHERE bytes > 200 AND customer > 5"
    cases = [
        Case("numbers and text", mixed),
        Case("three patterns", alike),
        Case("two conditions that most rows pass", even, can_help=False),
    ]
    return Experiment(["use_adaptive_join_driver"], cases, held_off=[SKIP_INDEXES])


def join_cardinality() -> Experiment:
    select, one_country = "SELECT count(), sum(bytes) FROM", "name = 'country 7'"
    links = {"logs": "customer = id", "countries": "country = code"}
    orders = {}
    for first, second, third in itertools.permutations(["logs", "customers", "countries"]):
        listed = f"{first}, {second}, {third}"
        orders[listed] = f"{select} {listed} WHERE {' AND '.join(links.values())} AND {one_country}"
        # Logs and countries share no column, so only a comma can put them together first.
        if third != "customers":
            first_link = links[second if first == "customers" else first]
            joined = f"{first} JOIN {second} ON {first_link} JOIN {third} ON {links[third]}"
            orders[f"{first} JOIN {second} JOIN {third}"] = f"{select} {joined} WHERE {one_country}"
    equal = "SELECT sum(a.country + b.country) FROM customers AS a JOIN customers AS b ON a.id = b.id"
    cases = [Case("three tables", orders), Case("two tables of one size", equal, can_help=False)]
    return Experiment(["use_join_cardinality"], cases)


def runtime_filters(rows: int) -> Experiment:
    def joined(condition: str) -> str:
        return f"SELECT count(), sum(scattered) FROM events JOIN customers ON n = id WHERE {condition}"

    subquery = (
        "SELECT count(), sum(scattered) FROM events WHERE n IN (SELECT id FROM customers WHERE plan = 'enterprise')"
    )
    every_key = "SELECT sum(region) FROM events JOIN countries ON cycle = code"
    cases = [
        Case("100 keys", joined("plan = 'enterprise'")),
        Case(f"{min(rows // 40, 500_000):,} keys", joined(f"id <= {rows // 40}")),
        Case("IN (subquery)", subquery),
        Case("keys that are in every granule", every_key, can_help=False),
    ]
    return Experiment(["enable_join_runtime_filters"], cases)
