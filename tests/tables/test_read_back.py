"""Whatever l2d writes, it reads back as it was."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from worlds import ROLES, reviewed

import l2d
from l2d.data.names import SPACE
from l2d.tables import spreadsheet
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table

PIECES = st.sampled_from([*"'=+-@\",;\t|é1. \n", "Total", "NA", '" ,', "2.552"])
TEXT = st.lists(PIECES, max_size=5).map(lambda pieces: "".join(pieces).strip(SPACE))
NUMBER = st.one_of(
    st.integers(-(10**7), 10**7).map(lambda n: n / 1000),
    st.floats(-1e12, 1e12),
    st.just(np.nan),
)


@pytest.mark.parametrize("suffix", spreadsheet.FORMATS)
@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(TEXT, NUMBER), min_size=1, max_size=12),
    st.sampled_from(["auto", "comma", "point"]),
)
@example([("'@a", 2.552), ("Total", -1.5)], "comma")
def test_any_text_and_number(suffix, rows, decimal):
    texts, numbers = np.array([row[0] for row in rows], object), np.array([row[1] for row in rows])
    path, kept = Path(f"out{suffix}"), np.ones(len(rows), bool)
    spreadsheet.write_columns(path, {"@text": texts, "number": numbers, "kept": kept})
    table = Table(path, ["@text", "number"])
    assert table.words("@text").values().tolist() == texts.tolist()
    np.testing.assert_allclose(Numbers(table, decimal).read("number"), numbers, rtol=1e-15)


def test_a_queue_with_its_inputs_gives_the_same_queue():
    log = reviewed(400)
    log["source"] = np.where((log.truth == "fraud") ^ (log.index % 9 == 0), "@home", "-")
    log["rate"] = np.resize(["1,5%", "12,25%", "n.b.", "2,125%", "7%", ""], 400)
    log.to_csv("log.csv", sep=";", decimal=",", index=False)
    run = l2d.train(dataset="log.csv", **ROLES, decimal="comma", number="rate")
    new = log[["case", "amount", "source", "rate"]].head(50).assign(unused=np.arange(50) / 8 + 1)
    new.to_csv("new.csv", sep=";", decimal=",", index=False)
    first = l2d.predict(run, "new.csv", with_inputs=True, out="wide.csv")
    assert (l2d.predict(run, "wide.csv")["model_confidence"] == first["model_confidence"]).all()
    wide = pd.read_csv("wide.csv")
    assert wide[["amount", "unused"]].equals(new[["amount", "unused"]])
    assert wide["rate"][:4].tolist() == ["1.5%", "12.25%", "n.b.", "2.1250%"]


def test_a_stores_log_gives_its_decisions_again():
    pytest.importorskip("alembic", reason="needs the extra serve")
    log = reviewed(400).assign(amount=lambda log: log.amount / 100)
    log.to_csv("log.csv", sep=";", decimal=",", index=False)
    run = l2d.train(dataset="log.csv", **ROLES, decimal="comma")
    for number, amounts in enumerate([[2.552], [2.552, "6,125", "$5", "5,5", 7, None]]):
        with l2d.Router(run, store=f"{number}.db") as router:
            decided = router.decide_all([{"id": i, "amount": a} for i, a in enumerate(amounts)])
        l2d.log(f"{number}.db", out="week.csv")
        again = l2d.predict(run, "week.csv")["model_confidence"]
        assert again == pytest.approx([each["model_confidence"] for each in decided], abs=2e-6)
