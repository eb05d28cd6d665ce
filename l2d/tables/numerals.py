"""One cell as a number: decimal commas, thousands marks, percentages and currencies."""

import math
import re

# The kinds of cell. A CODE is digits with a leading zero. POINT and COMMA show their decimal mark.
# In an OPEN one, such as 1.234 or 1,234, the mark may set off decimals or thousands.
EMPTY, TEXT, WHOLE, CODE, POINT, COMMA, OPEN_POINT, OPEN_COMMA = KINDS = range(8)

_GROUP = " \u00a0\u202f'’"
_OPEN = r"-?[1-9]\d{0,2}[.,]\d{3}"
_SURE = r"-?\d+([.,](\d{1,2}|\d{4,}|\d+[eE][+-]?\d+))?|-?(0|\d{4,})[.,]\d{3}"

# The same as `parse` in SQL, for the bare digits that fill large files. Other cells get −1.
PLAIN_KIND = f"""CASE WHEN cell IS NULL THEN {EMPTY}
    WHEN regexp_full_match(cell, '{_SURE}') THEN CASE WHEN contains(cell, '.') THEN {POINT}
        WHEN contains(cell, ',') THEN {COMMA} WHEN cell LIKE '0_%' THEN {CODE} ELSE {WHOLE} END
    WHEN regexp_full_match(cell, '{_OPEN}') THEN {OPEN_POINT} + contains(cell, ',')::INT
    ELSE -1 END::TINYINT"""
PLAIN_VALUE = """coalesce(
    try_cast(cell AS DOUBLE), try_cast(replace(cell, ',', '.') AS DOUBLE), 'nan'::DOUBLE)"""


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_GROUP}]\d{{3}})+)"
    number = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?"
    unit = "[$€£¥% \u00a0\u202f]*+"
    return re.compile(rf"[+−-]?{unit}[+−-]?{number}{unit}|\({unit}{number}{unit}\)|{number}-", re.A)


_WITH_POINT, _WITH_COMMA = _grammar(".", ","), _grammar(",", ".")
_BARE = {
    decimal: str.maketrans(f"{decimal}−(", ".--", f"{thousands})$€£¥%{_GROUP}")
    for decimal, thousands in (".,", ",.")
}


# Full-width forms, and the digits of Arabic, Persian, Devanagari, Bengali and Thai.
_ASCII = str.maketrans(
    "０１２３４５６７８９．，＋－％（）＄￥￡\u3000", "0123456789.,+-%()$¥£ "
) | {zero + i: ord("0") + i for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xE50) for i in range(10)}
_INFINITE = re.compile(r"[+−-]?(inf|infinity|∞)", re.IGNORECASE)


def in_ascii(cell: str) -> str:
    """A cell with the digits and marks of other scripts as ASCII has them."""
    return cell if cell.isascii() else cell.translate(_ASCII)


def is_infinite(cell: str) -> bool:
    return bool(_INFINITE.fullmatch(cell))


def holds_a_value(cell: str) -> bool:
    """Whether text that is no number has a size all the same, as `12 kg`, `<5` and `inf` have.

    A spreadsheet's error, such as #DIV/0!, has none.
    """
    return is_infinite(cell) or (bool(re.search(r"\d", cell)) and not re.fullmatch("#.*!", cell))


def parse(cell: str) -> tuple[int, float]:
    """The kind of a cell that is not empty, and its value, with an open mark taken as decimal."""
    cell = in_ascii(cell)
    point, comma = _WITH_POINT.fullmatch(cell), _WITH_COMMA.fullmatch(cell)
    if not (point and comma):
        kind = POINT if point else COMMA if comma else TEXT
    elif "." not in cell and "," not in cell:
        kind = CODE if re.fullmatch(r"0\d+", cell) else WHOLE
    elif "e" in cell.lower():
        kind = POINT if "." in cell else COMMA
    else:
        kind = OPEN_POINT if "." in cell else OPEN_COMMA
    signed = f"-{cell[:-1]}" if cell.endswith("-") else cell
    try:
        value = float(signed.translate(_BARE["," if kind in (COMMA, OPEN_COMMA) else "."]))
    except ValueError:
        return TEXT, math.nan
    return kind, math.nan if kind == TEXT else value / 100 if "%" in cell else value


def written(number: float) -> str:
    """A number as text that has one reading. 2.552 gets a further 0, or it might be 2,552."""
    text = repr(float(number))
    return f"{text}0" if text[-4:-3] == "." and re.fullmatch(_OPEN, text) else text
