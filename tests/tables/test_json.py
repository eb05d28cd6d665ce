"""JSON and JSON Lines as tables."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
import worlds
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import l2d
from l2d.tables import json_file, json_records
from l2d.tables.table import Table

NESTED = {"id": "case", "label": "truth", "reviewer": "reviews.by", "answer": "reviews.said"}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(text, wanted=(), name="log.jsonl"):
    Path(name).write_text(text, "utf-8")
    return Table(name, wanted)


def cells(table, name):
    return table.words(name).values().tolist()


@pytest.mark.parametrize("name", ["log.json", "log.jsonl", "log.JSONL.gz", "windows.json"])
def test_a_nested_log_trains_as_the_flat_one_does(name):
    flat = worlds.reviewed(400)
    flat.loc[::7, ["who", "said"]] = None
    records = [
        {"case": row.case, "of": {"amount": row.amount}, "truth": row.truth, "notes": [{"a": 1}]}
        | {"reviews": [{"by": row.who, "said": [row.said]}] * isinstance(row.who, str)}
        for row in flat.itertuples()
    ]
    text = json.dumps(records, indent=2) if name.endswith(".json") else lines(records)
    content = text.replace("\n", "\r\n").encode("utf-16") if name[0] == "w" else text.encode()
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    run = l2d.train(dataset=name, **NESTED, learner="linear")
    expected = l2d.train(dataset=flat, **worlds.ROLES).metrics["test"]["forecast"]
    assert run.metrics["test"]["forecast"] == expected
    queue = l2d.predict(run, name)
    assert queue["case"].tolist() == flat.case.tolist()
    with l2d.Router(run) as router:
        live = router.decide({"case": "new", "of": records[0]["of"]})
    assert live["model_confidence"] == pytest.approx(queue["model_confidence"][0], abs=1e-6)


def test_text_stays_as_it_was_given():
    given = {
        "day": ["01-02-2025", "03-04-2025"],
        "code": ["00501", "00502"],
        "uuid": ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"] * 2,
        'the "id"': [2**63 + 1, 12345678901234567],
        "mixed": [1, "one"],
        "flag": [True, None],
    }
    read = table(
        lines(dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True))
    )
    expected = given | {"flag": ["true", ""]}
    assert {name: cells(read, name) for name in read.columns} == {
        name: list(map(str, values)) for name, values in expected.items()
    }


@pytest.mark.slow
def test_a_long_file_keeps_its_order_and_its_late_fields():
    n = 130_000
    records = [{"n": i, "r": [{"k": k} for k in range(i % 3)]} for i in range(n)]
    read = table(lines([*records, {"n": n, "late": "x"}]), ["r.k"])
    pairs = [(i, str(k) if i % 3 else "") for i in range(n) for k in range(max(i % 3, 1))]
    assert np.array_equal(read.typed(["n"], "BIGINT")[0], [*(i for i, _ in pairs), n])
    assert cells(read, "r.k")[:-1] == [k for _, k in pairs]
    assert cells(read, "late")[-2:] == ["", "x"] and read.where(3) == "log.jsonl, record 3"


@pytest.mark.parametrize(
    ("text", "wanted", "cause"),
    [
        ('{"a": 1}\n{"a": \n', [], "does not open as JSON .* one object on each line"),
        ("[1, 2]", [], "must be a list of objects"),
        ("", [], "log.jsonl is empty"),
        ('{"a": 1}\nnull', [], "line 2: this is no object"),
        ('{"a": 1}\n{"b": 1, "a": 1, "a": 2}', [], "line 2.*the field 'a' twice"),
        ('{"a": 1}\n{"A": 2}', [], "several columns named a"),
        ('{"a.b": 1, "a": {"b": 2}}', [], "record 1: two fields have the name a.b"),
        ('{"a": ["x"]}\n{"a": ["x", "y"]}', ["a"], "record 2: a holds several values"),
        ('{"a": [{"x": 1}], "b": [{"x": 1}]}', ["a.x", "b.x"], "only one can give the rows"),
        ('{"a": [{"x": 1}], "b": 1}', ["a.y"], "no column 'a.y'"),
    ],
)
def test_what_is_no_table_gets_a_message(text, wanted, cause):
    with pytest.raises(l2d.InputError, match=cause):
        table(text, wanted)


# No path is the start of another. Each value comes with the cell that it must give.
PATHS = [("rowid",), ("é x",), ("of", "a"), ("of", 'b"'), ("of", "in", "a"), ("c.d", "e")]
VALUES = st.one_of(
    st.integers(-(10**30), 10**30).map(lambda n: (n, str(n))),
    st.text('ab,"\\[{é\n', max_size=4).map(lambda text: (f"<{text}>",) * 2),
    st.sampled_from([(None, ""), (True, "true"), (2.5, "2.5"), ([7], "7"), ([], "")]),
    st.just((["x", None, 1], "x, 1")),
)
ROWS = st.dictionaries(st.sampled_from(PATHS), VALUES, max_size=4)


def nested(row):
    record = {}
    for (*outer, name), (value, _) in row.items():
        within = record
        for each in outer:
            within = within.setdefault(each, {})
        within[name] = value
    return record


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(ROWS, st.lists(ROWS, max_size=3)), min_size=1, max_size=5), st.booleans())
def test_any_nested_document_gives_the_rows_that_it_was_made_from(cases, as_list):
    records, expected = [], []
    for n, (case, reviews) in enumerate(cases):
        items = [nested(review) | {"k": k} for k, review in enumerate(reviews)]
        records.append({"n": n, "r": items, "other": [{"z": 1}]} | nested(case))
        own = {".".join(path): cell for path, (_, cell) in case.items()} | {"n": str(n)}
        expected += [
            own | {f"r.{'.'.join(p)}": cell for p, (_, cell) in review.items()} | {"r.k": str(k)}
            for k, review in enumerate(reviews)
        ] or [own]
    Path("log.json").write_text(json.dumps(records, indent=1) if as_list else lines(records))
    read = Table("log.json", hints=["r.k"])
    names = {name for row in expected for name in row}
    assert set(read.columns) - {"r"} == names
    for name in names:
        assert cells(read, name) == [row.get(name, "") for row in expected]


def test_a_field_may_be_an_object_in_one_record_and_a_list_or_nothing_in_another():
    records = [{"of": {"x": 1}, "r": [{"k": ["a"]}]}, {"of": "", "r": {"k": "b"}}, {"of": []}]
    read = table(lines(records), ["r.k"])
    assert {name: cells(read, name) for name in read.columns} == {
        "of.x": ["1", "", ""],
        "r.k": ["a", "b", ""],
    }


def test_a_file_that_is_cut_anywhere_is_refused_unless_a_line_ends_there():
    records = [{"a": n, "of": {"b": [n / 2], "c": "é,]"}} for n in range(3)]
    for name, text in {"a.json": json.dumps(records), "a.jsonl": lines(records)}.items():
        for size in range(len(text)):
            if name == "a.jsonl" and text[:size].rstrip().endswith("}}"):
                assert len(table(text[:size], name=name)) == text[:size].count("}}")
                continue
            Path(name).write_text(text[:size])
            with pytest.raises(l2d.InputError, match=r"was cut off|is empty"):
                json_file.json_columns(Path(name), [])
    Path("a.json.gz").write_bytes(gzip.compress(json.dumps(records).encode())[:-5])
    with pytest.raises(l2d.InputError, match="does not unpack"):
        Table("a.json.gz")


def test_an_empty_list_is_a_quiet_day(log_run):
    Path("new.json").write_text("[]")
    assert l2d.predict(log_run, "new.json")["case"].tolist() == []


@pytest.mark.parametrize(("opens", "closes"), [('{"a":', "}"), ("[", "]")])
def test_nesting_has_a_limit(opens, closes):
    def deep(levels):
        return '{"a":' + opens * (levels - 1) + "1" + closes * (levels - 1) + ', "b": {}}'

    assert len(table(deep(64))) == 1
    for levels in (65, 100_000):
        with pytest.raises(l2d.InputError, match="line 2: the record is nested more than 64"):
            table('{"a": 1}\n' + deep(levels))


def test_a_live_task_has_that_limit_too(log_run):
    data = {"amount": 1}
    for _ in range(5000):
        data = {"a": data}
    with pytest.raises(l2d.InputError, match="nested more than 64"):
        l2d.Router(log_run).decide({"id": 1, "data": data, "annotations": []})


def test_size_has_limits(monkeypatch):
    with Path("big.json").open("wb") as file:
        file.truncate(10**9 + 1)  # It is sparse.
    with pytest.raises(l2d.InputError, match="more than 1,000,000,000 bytes"):
        Table("big.json")
    with pytest.raises(l2d.InputError, match=r"record 2: .* 10,000 columns"):
        table(lines({f"{n} {i}": 1 for i in range(6000)} for n in range(3)))
    monkeypatch.setattr(json_records, "MOST_BYTES", 1000)
    Path("a.json.gz").write_bytes(gzip.compress(b'{"a": 1}'.ljust(1000)))
    assert len(Table("a.json.gz")) == 1
    Path("a.json.gz").write_bytes(gzip.compress(b'{"a": 1}'.ljust(1001)))
    with pytest.raises(l2d.InputError, match="more than 1,000 bytes"):
        Table("a.json.gz")
