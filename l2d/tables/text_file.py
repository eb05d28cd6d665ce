"""A CSV or TSV file as people save it, put in the one dialect that DuckDB is given."""

import csv
import itertools
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from l2d.core.errors import InputError, listing
from l2d.core.files import read_text
from l2d.core.progress import log
from l2d.data.names import SPACE
from l2d.tables.header import HEADER_WITHIN, find_header

# How text starts that a spreadsheet would run. It is written with one more apostrophe, and read
# with one less.
FORMULA = r"'*[=+@\t\r-]"
TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)
_HEADER_STARTS_BY = 200_000  # Characters.
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class TextFile:
    """The header is the first row that holds the wanted columns, and it shows the delimiter.

    may_be_padded: a cell may need trimming, or start with the apostrophe that guards a formula.
    """

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        csv.field_size_limit(2**30)
        self._path, text = path, read_text(path)
        top = list(itertools.islice(_lines(text), HEADER_WITHIN))
        top = top[: 1 + bisect_left(list(itertools.accumulate(map(len, top))), _HEADER_STARTS_BY)]
        if "\0" in "".join(top[:1]):
            raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
        readings = {mark: [_cells(line, mark) for line in top] for mark in ",;\t|"}
        self.delimiter, line = find_header(readings, wanted, path)
        self.header, self._above = readings[self.delimiter][line], line + 1
        self._start = sum(map(len, top[: self._above]))
        self._body = text = text[self._start :]
        self.lines = text.count("\n")
        self._has_quotes, self._ends_a_line = '"' in text, text.endswith("\n")
        marks = {*SPACE, '"', "'"} - {"\n", self.delimiter}
        self.may_be_padded = any(mark in text for mark in marks)

    def copy_body(self, target: Path) -> bool:
        """Copy what is under the header as UTF-8. False if its quotes need `mend`."""
        if not self._bare_quotes:
            target.write_bytes(self._tidy_body().encode())
        return not self._bare_quotes

    def mend(self, target: Path) -> int:
        """Write rows of the header's width, or name the faulty line. Returns the longest's size."""
        width = len(self.header)
        named = max((i + 1 for i, name in enumerate(self.header) if name.strip()), default=0)
        short, longest, line, cells = [], 0, 0, list[str]()
        with target.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=self.delimiter, lineterminator="\n")
            for line, cells in self._records():
                if any(cell.strip() for cell in cells[width:]):
                    raise InputError(
                        f"{self._path}, line {line}, has {len(cells)} cells under a header of "
                        f"{width}. Put quotation marks around cells that hold a {self.delimiter!r}."
                    )
                if len(cells) < named and any(cell.strip() for cell in cells):
                    short.append(line)
                longest = max(longest, writer.writerow([*cells, *[""] * width][:width]))
        if short[-1:] == [line] and not (self._ends_a_line or TOTAL.fullmatch(cells[0].strip())):
            raise InputError(
                f"{self._path} stops in the middle of line {line}, after {len(cells)} of {named} "
                "cells. If it was cut off, export it again. If it is whole, end that line."
            )
        if short:
            log.warning(
                f"{self._path} has rows with fewer cells than its header, on line "
                f"{listing(short, 5)}. The missing cells count as empty."
            )
        return 4 * longest  # A character takes up to four bytes.

    def line_of(self, record: int) -> int:
        """The line on which a row starts. Only a message needs it, so it is not kept."""
        return next(itertools.islice(self._records(), record, None))[0]

    def _tidy_body(self) -> str:
        """The body without spaces around quoted cells. The text inside them stays as it is."""
        body, self._body = self._body or read_text(self._path)[self._start :], ""  # Used once.
        ends = f"{self.delimiter}\n"
        if self._has_quotes and not self._bare_quotes and ('" ' in body or ' "' in body):
            return re.sub(f'(?<![^{ends}]) *("(?:[^"]++|"")*+") *(?![^{ends}])', r"\1", body)
        return body

    @cached_property
    def _bare_quotes(self) -> bool:
        """Tab-separated exports seldom quote: each line is a whole row, though a quote is open."""
        if self.delimiter != "\t" or not self._has_quotes:
            return False
        unclosed = False
        for line in _lines(self._body):
            if line.strip() and line.count("\t") != len(self.header) - 1:
                return False
            unclosed = unclosed or ('"' in line and not _is_well_quoted(line))
        return unclosed

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line and cells. As in DuckDB, a blank line is a row of one column."""
        quoting: Any = csv.QUOTE_NONE if self._bare_quotes else csv.QUOTE_MINIMAL
        lines, start = _lines(self._tidy_body()), self._above + 1
        reader = csv.reader(
            lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True, strict=True
        )
        try:
            for cells in reader:
                if cells or len(self.header) == 1:
                    yield start, cells
                start = self._above + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self._path}, line {start}: a quotation mark is not closed, or text follows it. "
                'Close it, and write a quotation mark inside a quoted cell as "".'
            ) from error


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [re.sub(f"^'(?={FORMULA})", "", cell) for cell in cells] if "'" in line else cells


def _is_well_quoted(line: str) -> bool:
    cells = (cell.strip() for cell in line.split("\t"))
    return all(re.fullmatch(r'"([^"]|"")*"', cell) for cell in cells if cell.startswith('"'))
