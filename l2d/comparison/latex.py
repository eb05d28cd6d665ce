"""A sheet as a booktabs tabular. Users' text stays text."""

import re

from l2d.comparison.sheet import Cell, Sheet

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_SYMBOLS = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK.split(), strict=True))
_SYMBOLS |= {"±": "pm", "×": "times", "↑": "uparrow", "↓": "downarrow", "≤": "leq", "≥": "geq"}
_ESCAPES = str.maketrans(
    {
        **{chr(control): " " for control in (*range(32), 127)},
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"$\\{name}$" for character, name in _SYMBOLS.items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        "[": "{[}",
        "*": "{*}",
    }
)
_MARKS = {"best": r"\textbf", "tie": r"\underline"}


def latex(sheet: Sheet, caption: str) -> str:
    """A tabular alone, so that the paper decides where it floats. The caption is a comment."""
    width, labels = len(sheet.header), sheet.labels
    lines = [
        f"% Needs \\usepackage{{booktabs}}. {escaped(caption)}",
        f"\\begin{{tabular}}{{{'l' * labels}{'r' * (width - labels)}}}",
        r"\toprule",
    ]
    header = list(map(escaped, sheet.header))
    if sheet.across:
        span = f"\\multicolumn{{{width - labels}}}{{c}}{{{escaped(sheet.across)}}}"
        lines += [_line([*[""] * labels, span]), f"\\cmidrule(lr){{{labels + 1}-{width}}}"]
        header[labels:] = [f"\\multicolumn{{1}}{{c}}{{{name}}}" for name in header[labels:]]
    lines.append(_line(header))
    for block in sheet.blocks:
        lines.append(r"\midrule")
        if len(sheet.blocks) > 1:
            title = f"\\emph{{{escaped(block.title)}}}"
            lines.append(_line([f"\\multicolumn{{{width}}}{{l}}{{{title}}}"]))
        for row in block.rows:
            names = [escaped(cell.text) for cell in row[:labels]]
            lines.append(_line([*names, *map(_number, row[labels:])]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"]) + "\n"


def escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))


def _number(cell: Cell) -> str:
    text = re.sub("^-", "$-$", escaped(cell.text))
    return f"{_MARKS[cell.mark]}{{{text}}}" if cell.mark else text


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
