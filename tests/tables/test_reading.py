"""A file as people save it gives the clean file's cases, or a message that names the cause."""

import csv
from pathlib import Path

import duckdb
import logs
import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import l2d
from l2d.core.settings.config import checked
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table
from l2d.tables.times import read_times
from l2d.training.problem import Problem
from l2d.training.table_source import table_source

CLEAN = logs.review_log(60)


def cases(source, **roles):
    config = checked(logs.ROLES | {"dataset": source} | roles)
    problem = Problem(table_source(config), [], config)
    return problem.inputs.features, problem.labels, problem.answers.dense(), problem.splits["test"]


def changed(change, *names):
    return CLEAN | {name: [change(i, cell) for i, cell in enumerate(CLEAN[name])] for name in names}


def edited(edit):
    path = Path(logs.write("log.csv", CLEAN, lineterminator="\n"))
    path.write_bytes(edit(path.read_text("utf-8")).encode())
    return path


def workbook():
    with xlsxwriter.Workbook("log.xlsx") as book:
        book.add_worksheet("notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("log")
        sheet.write(0, 0, "Reviews, March")
        for i, (name, cells) in enumerate(CLEAN.items()):
            typed = [float(c) if c and name in ("amount", "score") else c for c in cells]
            sheet.write_column(2, i + 1, [name, *typed])
    return "log.xlsx"


def parquet():
    duckdb.read_csv(logs.write("log.csv", CLEAN)).write_parquet("log[1].parquet")
    return "log[1].parquet"


def german(_, cell):
    return cell and f"{float(cell):,.4f}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "semicolons and decimal commas": lambda: logs.write(
        "log.csv", changed(german, "amount", "score"), delimiter=";"
    ),
    "tabs in UTF-16": lambda: logs.write("log.txt", CLEAN, "utf-16", delimiter="\t"),
    "byte-order mark": lambda: logs.write("log.csv", CLEAN, "utf-8-sig"),
    "Windows code page": lambda: logs.write("log.csv", CLEAN, "cp1252"),
    "bare CR": lambda: logs.write("log.csv", CLEAN, lineterminator="\r"),
    "all quoted": lambda: logs.write("log.csv", CLEAN, quoting=csv.QUOTE_ALL),
    "title": lambda: edited(lambda text: 'Log of "truth"; March, 2024\n\n' + text),
    "totals": lambda: edited(lambda text: text + "Total,91000,,,60,,\n"),
    "blank rows": lambda: edited(lambda text: text.replace("\n", "\n\n,,,,,,\n")),
    "stray spaces": lambda: edited(lambda text: text.replace(",", " , ")),
    "trailing commas": lambda: edited(lambda text: text.replace("\n", ",,\n")),
    "header in capitals": lambda: logs.write("log.csv", {k.upper(): v for k, v in CLEAN.items()}),
    "columns reversed": lambda: logs.write("log.csv", dict(reversed(CLEAN.items()))),
    "letter case": lambda: changed(
        lambda i, c: c.upper() if i % 3 else c, "truth", "ann", "region"
    ),
    "currency": lambda: changed(lambda _, cell: f"${float(cell):,.2f}", "amount"),
    "words for no answer": lambda: changed(lambda i, c: c or ["NaN", "NA", "n/a"][i % 3], "bob"),
    "NaN, None and pd.NA": lambda: pd.DataFrame(
        changed(lambda i, cell: cell or [np.nan, None, pd.NA][i % 3], "ann", "bob", "score")
    ),
    "Excel": workbook,
    "Parquet": parquet,
}


@pytest.mark.parametrize("variant", SAVED)
def test_the_same_cases_however_the_file_was_saved(variant):
    for ours, clean in zip(
        cases(SAVED[variant]()), cases(logs.write("clean.csv", CLEAN)), strict=True
    ):
        np.testing.assert_array_equal(ours, clean)


@pytest.mark.parametrize("spelled", [("0", "1", "2"), ("0.0", "1.0", "2.0")])
def test_one_is_one_point_zero_and_numbers_may_name_columns(spelled):
    def coded(names):
        return lambda _, cell: cell and names[logs.CLASSES.index(cell)]

    table = changed(coded("012"), "truth") | {"7": changed(coded(spelled), "ann")["ann"]}
    ours = cases(logs.write("log.csv", logs.without(table, "ann", "bob")), answer=[7])
    np.testing.assert_array_equal(ours[2][:, 0], cases(CLEAN)[2][:, 0])


@settings(derandomize=True, max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.text("ab,;\t|\"'\né=0", min_size=1, max_size=6).map(lambda s: f"<{s}>"), min_size=1
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_in_any_dialect_is_read_back(cells, delimiter, ending, encoding):
    dialect = {"delimiter": delimiter, "lineterminator": ending, "quoting": csv.QUOTE_ALL}
    path = logs.write("t.csv", {"a": cells, "b": cells[::-1]}, encoding, **dialect)
    assert Table(path, ["a", "b"]).text("b").values().tolist() == cells[::-1]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "1,5"], [1.234, 1.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (
            ["12%", "−3", "(4.5)", "1 000", "1e-3", "€ 2", "7-"],
            [0.12, -3, -4.5, 1000, 0.001, 2, -7],
        ),
    ],
)
def test_numbers(cells, values):
    table = Table(logs.write("t.csv", {"x": cells, "y": ["a"] * len(cells)}, delimiter=";"))
    assert Numbers(table).read("x").tolist() == values


def test_an_open_decimal_mark_is_asked_for():
    table = Table(logs.write("t.csv", {"x": ["1,234", "7"], "y": ["a", "b"]}, delimiter=";"))
    with pytest.raises(l2d.InputError, match=r"line 2.*'1,234'.*decimal=point"):
        Numbers(table).read("x")
    assert [Numbers(table, mark).read("x")[0] for mark in ("point", "comma")] == [1234, 1.234]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-02-13 10:00"],
        ["01/02/2024", "13/02/2024 10:00"],
        ["2/1/24", "2/13/24 10:00 AM"],
        ["1 Feb 2024", "2024-02-13T12:00:00+02:00"],
    ],
)
def test_dates(cells):
    times = read_times(Numbers(Table({"t": cells})), "t", "auto")
    assert times.astype("M8[h]").astype(str).tolist() == ["2024-02-01T00", "2024-02-13T10"]


def test_months_are_not_decimals():
    times = read_times(Numbers(Table({"t": ["12.2023", "01.2024"]})), "t", "auto")
    assert times.astype("M8[M]").astype(str).tolist() == ["2023-12", "2024-01"]


def test_a_run_remembers_its_decimal_commas():
    path = logs.write("log.tsv", changed(german, "amount", "score"), delimiter="\t")
    run = l2d.train(dataset=path, **logs.ROLES, epochs=1)
    new = logs.write(
        "new.tsv", {"amount": ["1.500"], "score": [1], "region": ["x"]}, delimiter="\t"
    )
    with pytest.raises(l2d.InputError, match="decimal=comma"):
        l2d.predict(run, new)


@pytest.mark.slow
def test_many_long_quoted_texts_with_line_breaks_are_read():
    rng = np.random.default_rng(0)
    pieces = np.array(["a line\n", 'said "so" , and', ",", "x,y\n1,2\n", "word " * 20], object)
    texts = ["<" + "".join(rng.choice(pieces, 30)) + ">" for _ in range(30_000)]
    table = Table(logs.write("texts.csv", {"case": range(len(texts)), "text": texts}))
    assert table.words("text").values().tolist() == texts


def test_an_open_order_of_day_and_month_is_asked_for():
    with pytest.raises(l2d.InputError, match="dates=dmy"):
        read_times(Numbers(Table({"t": ["01/02/2024", "03/02/2024"]})), "t", "auto")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text.partition("\n")[0], "no rows"),
        (lambda text: text.replace("truth", "thruth"), "Did you mean 'thruth'"),
        (lambda text: text.replace("score", "Amount"), "several columns named amount"),
        (lambda text: text.replace("c0-3,", "c0-3,1,2,3,"), "line 5, has 10 cells"),
        (lambda text: text.replace("c0-3,", '"c0-3,'), "line 5: a quotation mark is not closed"),
    ],
)
def test_a_broken_file_names_its_fault(edit, message):
    with pytest.raises(l2d.InputError, match=message):
        cases(edited(edit))


@pytest.mark.parametrize("name", ["log.xlsx", "log.parquet"])
def test_a_file_that_is_not_what_its_name_says(name):
    with pytest.raises(l2d.InputError, match="does not open"):
        cases(logs.write(name, CLEAN))


def test_typed_columns_are_never_text_on_the_way():
    exact = np.array([0.1, 1.234, np.nan], np.float32)
    frame = pd.DataFrame(
        {"x": exact, "n": [1, 2, 2**60 + 1], "t": pd.to_datetime(["2024-02-01"] * 3)}
    )
    duckdb.from_df(frame).write_parquet("t.parquet")
    for table in (Table(frame), Table("t.parquet")):
        assert list(map(table.kind, "xnt")) == ["float", "whole", "time"]
        np.testing.assert_array_equal(Numbers(table, "comma").read("x"), exact.astype(float))
        assert table.text("n").names[-1] == str(2**60 + 1)
        assert read_times(Numbers(table), "t", "mdy")[0] == np.datetime64("2024-02-01")


def test_a_message_names_the_line_whatever_stands_above_it():
    Path("t.csv").write_text('Title\na,b\n"x\ny",1\n\n,\na,b\nz,oops\n')
    with pytest.raises(l2d.InputError, match="line 8: b is 'oops'"):
        Numbers(Table("t.csv", ["a", "b"])).require("b", "a number")


def test_each_cell_of_a_long_file_stays_in_its_row_and_column():
    """DuckDB works on 122,880 rows at a time, and may interleave what comes of them."""
    rows, columns = 300_000, 7
    cells = ", ".join(f"i * 10 + {j} AS x{j}" for j in range(columns))
    duckdb.execute(f"COPY (SELECT {cells} FROM range({rows}) t(i) ORDER BY i) TO 'long.csv'")
    numbers = Numbers(Table("long.csv"))
    numbers.parse(numbers.table.columns)
    for j in range(columns):
        np.testing.assert_array_equal(numbers.read(f"x{j}"), np.arange(rows) * 10 + j)
