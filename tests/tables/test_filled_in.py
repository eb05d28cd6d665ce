"""No output replaces what somebody has typed."""

from pathlib import Path

import numpy as np
import pytest
import queues

import l2d
from l2d.tables import spreadsheet
from l2d.tables.filled_in import check_not_filled_in

CASES = queues.columns(queues.world(20, 1)[0])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    runs = tmp_path_factory.mktemp("queue")
    return l2d.train(dataset=queues.review_log(300), **queues.ROLES, learner="linear", runs=runs)


def texts(**columns):
    return {name: np.array(cells, object) for name, cells in columns.items()}


@pytest.mark.parametrize("suffix", spreadsheet.FORMATS)
@pytest.mark.parametrize("column", ["said", "notes"])
def test_predict_replaces_its_own_queue_until_somebody_fills_it_in(run, suffix, column):
    out = Path(f"queue{suffix}")
    out.touch()
    l2d.predict(run, CASES, out=out, with_inputs=True, explain=True, explore=0.2, audit=0.5)
    l2d.predict(run, CASES, out=out, rule="budget:0")
    cases = CASES | {column: [""] * 20}
    queue = l2d.predict(run, cases, out=out, with_inputs=True)
    spreadsheet.write_columns(out, queue | texts(**{column: ["yes"] + [""] * 19}))
    before = out.read_bytes()
    for with_inputs in (False, True):
        with pytest.raises(l2d.InputError, match=f"filled in, under {column}. Move it"):
            l2d.predict(run, cases, out=out, with_inputs=with_inputs)
    assert out.read_bytes() == before


@pytest.mark.parametrize(
    ("there", "new"),
    [
        ("id,label\na,yes\n", texts(id=["b"], label=[""])),
        ("id;label\na;yes\nb;no\n", texts(id=["a", "b"], label=["yes", ""])),
        ("id,label\na,,checked\n", texts(id=["a"], label=[""])),
        ("id,label,label\na,,yes\n", texts(id=["a"], label=[""])),
        ("id,label\na,yes\n", texts(id=[], label=[])),
    ],
)
def test_cells_that_would_be_lost(there, new):
    Path("out.csv").write_text(there)
    with pytest.raises(l2d.InputError):
        check_not_filled_in(Path("out.csv"), new)


def test_an_untouched_queue_gives_way_to_that_of_a_quiet_day(run):
    l2d.predict(run, CASES, out="queue.csv", with_inputs=True)
    l2d.predict(run, {name: [] for name in CASES}, out="queue.csv")
    l2d.predict(run, CASES, out="queue.csv")
    assert len(Path("queue.csv").read_text().splitlines()) == 21
