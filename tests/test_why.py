"""`why` finds what was planted, and nothing else."""

import pytest
from incidents import ASKED, MINUTES, at, count, is_asked, load, on_pod, planted, row, run, steady


def why(server, table, *arguments, rows=None):
    """Each finding by its `what`, after checking that its search finds its rows."""
    if rows:
        load(server, table, rows)
    found = run(server, "why", table, "--from", at(ASKED), "--to", at(MINUTES), *arguments)
    period = f"ts >= '{at(ASKED)}' AND ts < '{at(MINUTES)}'"
    for change in found:
        assert count(server, table, change["search"], period) == change["rows"]
        assert change["sample"]
    return {change["what"]: change for change in found}


def kinds(found):
    return {what: change["change"] for what, change in found.items()}


@pytest.mark.parametrize("seed", range(3))
def test_a_steady_time_gives_nothing(server, table, seed):
    assert why(server, table, rows=steady(seed)[1]) == {}
    assert why(server, table, "service:pay") == {}


def test_more_of_the_same_is_no_change(server, table):
    rng, rows = steady(1)
    assert why(server, table, rows=rows + planted(rng, 2400)) == {}


def test_patterns_that_are_new_surged_or_vanished(server, table):
    rng, rows = steady(1)
    rows = [row for row in rows if not (is_asked(row) and row["message"].startswith("heartbeat"))]
    rows += planted(rng, 12, "disk {n} is full") + planted(rng, 300, "retrying request {n} after a timeout")
    found = why(server, table, rows=rows)
    assert list(kinds(found).items()) == [
        ("retrying request <*> after a timeout", "surged"),
        ("heartbeat from worker <*>", "vanished"),
        ("disk <*> is full", "new"),
    ]
    for what, change in found.items():
        own = [row for row in rows if row["message"].startswith(what.split()[0])]
        assert change["kind"] == "pattern"
        assert change["sample"] in [row["message"] for row in own]
        assert change["rows"] == sum(map(is_asked, own))
        assert change["expected"] == (len(own) - change["rows"]) / 4
    assert list(why(server, table, "--limit", "1")) == ["retrying request <*> after a timeout"]


def test_a_burst_that_keeps_coming_is_no_surge_and_one_that_began_early_is(server, table):
    rng, rows = steady(1)
    rows += [row(rng, minute + rng.random(), "backup wrote block {n}") for minute in (15, 45) for _ in range(200)]
    rows += planted(rng, 600, "pool is out of connections", start=ASKED - 4)
    assert kinds(why(server, table, rows=rows)) == {"pool is out of connections": "surged"}


def test_fields_that_a_pod_determines_are_folded(server, table):
    rng, rows = steady(1)
    rows += planted(rng, 700, **on_pod("pay-c"))
    ((what, change),) = why(server, table, rows=rows).items()
    assert {what, *change["also"]} == {f"{key}={value}" for key, value in on_pod("pay-c").items()}
    assert (what, change["kind"]) == ("pod=pay-c", "field")
    share = sum(row["pod"] == "pay-c" and not is_asked(row) for row in rows) / sum(not is_asked(row) for row in rows)
    assert change["expected"] == pytest.approx(share * sum(map(is_asked, rows)), abs=0.01)


def test_a_services_pods_are_folded_into_it(server, table):
    rng, rows = steady(1)
    rows += [row for letter in "abcde" for row in planted(rng, 400, **on_pod(f"mail-{letter}"))]
    assert list(why(server, table, rows=rows)) == ["service=mail"]


def test_independent_fields_are_each_named(server, table):
    rng, rows = steady(1)
    rows += planted(rng, 900, version="1.1", region="east")
    assert list(why(server, table, rows=rows)) == ["version=1.1", "region=east"]


def test_one_id_a_rare_key_and_high_numbers(server, table):
    rng, rows = steady(1)
    rows += planted(rng, 150, request="hot") + planted(rng, 30, **{'odd "key"': "it's \\ here"})
    rows += [row | {"cause": {part: f"{rng.random()}x"}} for part in ("at", "text") for row in planted(rng, 40)]
    rows += [row | {"took": rng.randrange(3000, 9000)} for row in planted(rng, 200)]
    found = why(server, table, rows=rows)
    high = next(what for what in found if what.startswith("took>="))
    assert set(found) == {"request=hot", 'odd "key"=it\'s \\ here', "cause.at=*", high}
    assert found["cause.at=*"]["also"] == ["cause.text=*"]
    assert found[high]["rows"] >= 200


def test_an_outage_does_not_blame_those_that_are_left(server, table):
    rng, rows = steady(1)
    rows += [row(rng, rng.uniform(0, ASKED), "sent batch {n}", service="batch", pod="batch-a") for _ in range(8000)]
    assert kinds(why(server, table, rows=rows)) == {"sent batch <*>": "vanished"}


def test_matches_with_no_past_are_compared_with_every_row(server, table):
    rng, rows = steady(1)
    rows += planted(rng, 200, "card {n} was declined", level="error", region="west")
    assert set(why(server, table, "level:error", rows=rows)) == {"card <*> was declined", "region=west"}


def test_another_baseline_and_a_table_that_starts_late(server, table):
    rng, rows = steady(1)
    rows += planted(rng, 600, "pool is out of connections", start=20)
    load(server, table, rows)
    assert why(server, table, "--baseline-from", at(20), "--baseline-to", at(ASKED)) == {}
    found = why(server, table, "--baseline-from", at(-600), "--baseline-to", at(20))
    assert kinds(found) == {"pool is out of connections": "new"}


@pytest.mark.parametrize("ty", ["Map(LowCardinality(String), String)", "JSON"])
def test_keys_of_maps_and_json_are_fields(server, table, ty):
    rng, rows = steady(1, 4000)
    rows += planted(rng, 300, region="east")
    server.post(f"CREATE TABLE {table} (ts DateTime64(6), Body String, Attributes {ty}) ORDER BY ts")
    lines = (
        f'{{"ts":"{row["ts"]}","Body":"{row["message"]}","Attributes":{{"cloud.region":"{row["region"]}"}}}}\n'
        for row in rows
    )
    server.post(f"INSERT INTO {table} FORMAT JSONEachRow", "".join(lines), date_time_input_format="best_effort")
    assert list(why(server, table)) == ["cloud.region=east"]


def test_an_incident_that_began_two_periods_ago(server, table):
    rng, rows = steady(1)
    rows += planted(rng, 2800, "out of memory", start=22)
    assert kinds(why(server, table, rows=rows)) == {"out of memory": "new"}


def test_a_new_word_within_an_old_pattern(server, table):
    rng, rows = steady(1)
    for line in rows:
        if line["message"].startswith("cache"):
            states = ["healthy", "idle", "ready"] + ["corrupt"] * 2 * is_asked(line)
            line["message"] = f"the replica is {rng.choice(states)} after check 5"
    assert kinds(why(server, table, rows=rows)) == {"the replica is corrupt after check <*>": "new"}


def test_a_source_that_falls_silent_is_named_and_the_others_are_not(server, table):
    rows = [row for row in steady(1)[1] if not (is_asked(row) and row["service"] == "pay")]
    assert kinds(why(server, table, rows=rows)) == {"service=pay": "vanished"}


def test_requests_of_many_lines_are_no_bursts(server, table):
    rng, firsts = steady(1, 1200)
    firsts = [{key: value for key, value in first.items() if not key.startswith("flag")} for first in firsts]
    load(server, table, [line for first in firsts for line in [first] * rng.randrange(3, 20)])
    for search in ["", "region:east", "service:pay region:west"]:
        assert [what for what, change in why(server, table, search).items() if change["kind"] == "field"] == []


def test_numbers_that_are_kept_as_text(server, table):
    rng, rows = steady(1, 4000)
    server.post(f"CREATE TABLE {table} (ts DateTime64(6), message String, tags Map(String, String)) ORDER BY ts")
    rows += [row | {"took": rng.randrange(3000, 9000)} for row in planted(rng, 200)]
    values = (f"('{row['ts']}', 'served', {{'took': '{row['took']}'}})" for row in rows)
    server.post(f"INSERT INTO {table} VALUES {', '.join(values)}")
    (what,) = why(server, table)
    assert what.startswith("took>=")


def test_a_column_that_is_not_stored_is_passed_over(server, table):
    rng, rows = steady(1, 2000)
    server.post(f"CREATE TABLE {table} (ts DateTime64(6), raw String EPHEMERAL, region String) ORDER BY ts")
    values = (f"('{row['ts']}', '{row['region']}')" for row in rows + planted(rng, 400, region="east"))
    server.post(f"INSERT INTO {table} (ts, region) VALUES {', '.join(values)}")
    found = run(server, "why", table, "--from", at(ASKED), "--to", at(MINUTES))
    assert [change["what"] for change in found] == ["region=east"]


def test_a_field_that_becomes_empty(server, table):
    rng, rows = steady(1)
    assert list(why(server, table, rows=rows + planted(rng, 200, version=""))) == ["version="]


def test_a_value_and_high_numbers_among_hundreds_of_rare_keys(server, table):
    rng, rows = steady(2, 40_000)
    for own in rows:
        own |= {f"state{rng.randrange(600)}": rng.choice("ab"), f"size{rng.randrange(20)}": rng.randrange(1000)}
    for own in filter(is_asked, rows):
        own |= {"flag7": "stuck"} if "flag7" in own else {}
        own |= {"size3": 5000 + rng.randrange(1000)} if "size3" in own else {}
        own |= {"region": "mars"} if rng.random() < 0.05 else {}
    found = why(server, table, rows=rows)
    assert {what.partition(">=")[0] for what in found} == {"flag7=stuck", "size3", "region=mars"}
