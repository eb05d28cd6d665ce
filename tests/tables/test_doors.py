"""A cell has one reading at every door, or is refused at each."""

import json
from pathlib import Path

import logs
import numpy as np
import pandas as pd
import pytest
import worlds
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from marks import slow_but
from worlds import ROLES

import l2d
from l2d.core.settings.config import checked
from l2d.data.schema import Schema
from l2d.data.terms import Terms
from l2d.runs.folder import RunFolder
from l2d.tables import spreadsheet
from l2d.tables.arrivals import read_new_cases
from l2d.tables.records import Parser
from l2d.tables.table import Table
from l2d.training.table_source import table_source


def log_of(n=300, seed=0, **first):
    """`first` are cells of its first row."""
    log = worlds.reviewed(n, seed=seed)
    log["channel"] = np.where((log.truth == "fraud") ^ (log.index % 5 == 0), "card", "wire")
    log = log.assign(**{name: 1.0 for name in first if name not in log})
    for name, cell in first.items():
        log[name] = [cell, *log[name][1:]]
    return log


def source_of(log, **settings):
    return table_source(checked(ROLES | {"dataset": log} | settings))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return l2d.train(dataset=log_of(), **ROLES, runs=tmp_path_factory.mktemp("doors"))


def confidences(run, settings=None, **cells):
    """Those of one case, from `predict` and from a router."""
    case, settings = {"case": "a", "amount": 520, "channel": "card"} | cells, settings or {}
    queue, live = l2d.predict(run, case, **settings), l2d.Router(run, **settings).decide(case)
    assert live["model_confidence"] == pytest.approx(queue["model_confidence"][0], abs=1e-6)
    return live["model_confidence"]


@pytest.mark.parametrize(
    "cell", slow_but([np.inf, "12 kg"], [np.inf, "-Infinity", "1e999", "12 kg"])
)
def test_a_size_that_is_no_finite_number_is_refused_at_every_door(run, cell):
    log = log_of(40, seed=1, amount=cell)
    for door in (
        lambda: source_of(log),
        lambda: l2d.predict(run, log),
        lambda: l2d.evaluate(run, dataset=log),
        lambda: l2d.monitor(run, log),
    ):
        with pytest.raises(l2d.InputError, match=r"row 1: amount is '.*Give a finite number"):
            door()
    with pytest.raises(l2d.InputError, match="amount: "):
        l2d.Router(run).decide(log.iloc[0])


@pytest.mark.parametrize("role", ["weight", "time", "minutes", "expert_confidence", "asked_prob"])
def test_infinity_is_refused_in_a_column_with_a_role(role):
    with pytest.raises(l2d.InputError, match="row 1: own is 'inf'"):
        source_of(log_of(40, own=np.inf), **{role: "own"})


@pytest.mark.parametrize("term", ["capacity", "price", "minutes", "pace", "max_amount"])
def test_infinity_is_refused_in_a_roster(run, term):
    with pytest.raises(l2d.InputError, match="'inf'"):
        l2d.Router(run, roster=[{"expert": "north", term: np.inf}])


def test_many_infinities_or_unknowns_do_not_make_a_number_a_category():
    log = log_of()
    with pytest.raises(l2d.InputError, match="amount is 'inf'"):
        source_of(log.assign(amount=log.amount.where(log.index % 2 == 0, np.inf)))
    empty = source_of(log.assign(amount=log.amount.where(log.index % 2 == 0))).inputs.features
    for cell, told in [(np.inf, {"missing": "inf"}), ("unknown", {})]:
        found = source_of(log.assign(amount=log.amount.where(log.index % 2 == 0, cell)), **told)
        np.testing.assert_array_equal(found.inputs.features, empty)


def test_a_new_word_among_numbers_is_missing_in_a_log_and_decides_no_case_until_it_is_named(run):
    empty = source_of(log_of(amount=None)).inputs.features
    for word in ("tbd", "#DIV/0!"):
        np.testing.assert_array_equal(source_of(log_of(amount=word)).inputs.features, empty)
    with pytest.raises(l2d.InputError, match=r"amount is 'tbd'.*--set missing"):
        l2d.predict(run, log_of(40, amount="tbd"))
    assert confidences(run, {"missing": "TBD"}, amount="tbd") == confidences(run, amount=None)


def test_a_category_with_a_stray_mark_is_that_category_and_a_new_one_is_named(run, said):
    assert confidences(run, channel="Card.") == confidences(run)
    assert "new to the model" not in said.text
    assert confidences(run, channel="crad") != confidences(run)
    assert said.text.count("counts as none of card, wire: 'crad'") == 2


def test_one_of_several_new_files_may_not_lack_a_feature(run):
    log_of(5).to_csv("a.csv", index=False)
    log_of(5, seed=1).drop(columns="amount").to_csv("b.csv", index=False)
    with pytest.raises(l2d.InputError, match=r"b\.csv has no column 'amount'"):
        l2d.predict(run, "*.csv")


def workbook(hidden=(), **sheets):
    with xlsxwriter.Workbook("book.xlsx") as book:
        book.add_worksheet("notes").write_column(0, 0, ["amount", "What was paid"])
        for top, (name, frame) in enumerate(sheets.items()):
            sheet = book.add_worksheet(name)
            for i, column in enumerate(frame):
                sheet.write_column(top, i, [column, *frame[column]])
            if name in hidden:
                sheet.hide()
    return "book.xlsx"


def test_cases_on_two_sheets_give_the_whole_queue(run):
    log = log_of(30, seed=1)
    later = log[12:].iloc[:, ::-1].rename(columns=str.upper).drop(columns="WHO")
    queue = l2d.predict(run, workbook(Jan=log[:12], Feb=later))
    pd.testing.assert_frame_equal(pd.DataFrame(queue), pd.DataFrame(l2d.predict(run, log)))
    logs.write("more.csv", {"case": ["z"]})
    table = Table(["more.csv", "book.xlsx"], ["case", "amount"])
    assert [rows.stop for rows in table.files] == [1, 13, 31]
    assert table.where(13) == "book.xlsx, sheet Feb, row 3"


def test_a_sheet_that_repeats_cases_of_another_adds_none():
    log = log_of(60)
    assert len(source_of(workbook(All=log, Some=log[::3])).loaded.cases) == 60


def test_a_sheet_that_may_or_may_not_hold_cases_gets_a_message(run):
    log = log_of(30)
    with pytest.raises(l2d.InputError, match=r"sheet Feb has most columns .* but no amount"):
        l2d.predict(run, workbook(Jan=log, Feb=log.rename(columns={"amount": "amuont"})))
    with pytest.raises(l2d.InputError, match="the hidden sheet Old"):
        l2d.predict(run, workbook(["Old"], Jan=log, Old=log))


def test_a_file_that_stops_inside_a_row_gives_no_queue(run):
    text = log_of(5).to_csv(index=False)
    Path("new.csv").write_text(text[: text.rindex(",")])
    with pytest.raises(l2d.InputError, match="stops in the middle of line 6"):
        l2d.predict(run, "new.csv")
    for end in (text.rstrip(), text + "Total,2500"):
        Path("new.csv").write_text(end)
        assert len(l2d.predict(run, "new.csv")["case"]) == 5


def test_reviews_of_one_case_with_no_id_are_never_both_learned_and_tested():
    log = log_of(150).drop(columns="case")
    twice = pd.concat([log.assign(who="north"), log.assign(who="south")])
    run = l2d.train(dataset=twice, **ROLES | {"id": None})
    tested = pd.Series(RunFolder(run.path).test().cases.rows % 150)
    assert set(tested.value_counts()) == {2}


def test_a_word_for_a_price_or_a_cost_lets_no_server_start(run):
    roster = [{"expert": "north", "price": "cheap"}]
    for each in ({"roster": roster}, {"costs": {"fraud": {"fine": "high"}}}):
        with pytest.raises(l2d.InputError, match=r"no column '(cheap|high)'"):
            l2d.Router(run, **each)
    router = l2d.Router(run, roster=[{"expert": "north", "price": "0.01*fee"}])
    assert router.decide({"case": "a", "amount": 520, "channel": "card", "fee": 900})["id"] == "a"


WIDE = str.maketrans("0123456789.-%", "０１２３４５６７８９．－％")
SPELLINGS = [
    lambda cents: cents / 100,
    lambda cents: f"{cents / 100:.2f}",
    lambda cents: f" ${cents / 100:,.2f} ",
    lambda cents: f"{cents / 100:.2f}".replace(".", ","),
    lambda cents: f"{cents / 100:.2f}".translate(WIDE),
    lambda cents: f"{cents}%".translate(WIDE),
    lambda cents: f"{cents}e-2",
]
# Each cell comes with what it means.
NUMBERS = st.builds(
    lambda cents, spell: (spell(cents), cents / 100),
    st.integers(-(10**8), 10**8),
    st.sampled_from(SPELLINGS),
) | st.sampled_from([(cell, np.nan) for cell in (None, "", "NA", "unknown")])
WORDS = st.sampled_from([("card",) * 2, (" é\t", "é"), ("=1",) * 2, ("007",) * 2, (7, "7")]) | (
    st.sampled_from([(None, ""), ("null", "")])
)
SCHEMA = Schema(numbers=["x", "of.y"], categories=["kind"], missing={"x": ["unknown"]})


@pytest.mark.slow
@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(NUMBERS, NUMBERS, WORDS), min_size=2, max_size=6))
def test_a_case_reads_the_same_alone_in_company_and_after_a_round_trip(drawn):
    def check(cases, meant):
        for i, name in enumerate(SCHEMA.numbers):
            np.testing.assert_allclose(cases.numbers[name], [row[i][1] for row in meant], 1e-12)
        assert cases.texts["kind"].values().tolist() == [row[2][1] for row in meant]

    def read(source):
        return read_new_cases(source, SCHEMA, Terms(), checked({"missing": "unknown"}))

    records = [{"x": x, "of": {"y": y}, "kind": kind} for (x, _), (y, _), (kind, _) in drawn]
    columns = {name: [row[i][0] for row in drawn] for i, name in enumerate(["x", "of.y", "kind"])}
    Path("new.json").write_text(json.dumps(records))
    together = read(columns)
    spreadsheet.write_columns(Path("back.csv"), together.columns(SCHEMA, Terms()))
    for new in (together, read("new.json"), read("back.csv")):
        check(new.cases, drawn)
    check(read({name: cells[:1] for name, cells in columns.items()}).cases, drawn[:1])
    parser = Parser(SCHEMA, Terms(), "auto", ["unknown"])
    stored = json.dumps({str(i): parser.check(str(i), each) for i, each in enumerate(records)})
    check(parser.cases(json.loads(stored)), drawn)
