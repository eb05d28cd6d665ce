"""JSON and JSON Lines as tables."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
import worlds

import l2d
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
        ("", [], "log.jsonl"),
        ('{"a": ["x"]}\n{"a": ["x", "y"]}', ["a"], "record 2: a holds several values"),
        ('{"a": [{"x": 1}], "b": [{"x": 1}]}', ["a.x", "b.x"], "only one can give the rows"),
        ('{"a": [{"x": 1}], "b": 1}', ["a.y"], "no column 'a.y'"),
    ],
)
def test_what_is_no_table_gets_a_message(text, wanted, cause):
    with pytest.raises(l2d.InputError, match=cause):
        table(text, wanted)
