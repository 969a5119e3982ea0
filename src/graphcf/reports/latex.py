"""Tables as LaTeX that needs only booktabs."""

from itertools import batched, groupby

from graphcf.reports.layout import Cell, column_widths, grid, in_blocks, notes
from graphcf.reports.submission import TITLE, recipes, side_by_side, summary_notes
from graphcf.reports.table import ScoreTable

METRICS_ACROSS, SCORES_ACROSS = 2, 4
LONGEST_UNWRAPPED_LABEL = 15
EM_PER_CHARACTER = 0.58  # in the columns of numbers, with the gaps between them

_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    # Braces keep these from forming ligatures, or from being read as options of a line break.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {
        "-": "-{}",
        "=": r"=\allowbreak{}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "†": r"$^\dagger$",
    }
)


def escape(text: str) -> str:
    return text.translate(_ESCAPES)


def to_latex(tables: list[ScoreTable]) -> str:
    floats = [_side_by_side(tables)] if len(tables) > 1 else []
    for table in tables:
        for metrics in in_blocks(table, METRICS_ACROSS):
            scores = _tabular(grid(table, metrics, p_values=False), len(table.split.rows) > 1)
            floats.append(
                _float(table.split.title, [scores, _tabular(recipes([table]))], notes(table))
            )
    return "\n".join([r"% Needs \usepackage{booktabs}.", *floats])


def _side_by_side(tables: list[ScoreTable]) -> str:
    tabulars = []
    for some in batched(tables, max(SCORES_ACROSS // len(tables[0].columns), 1), strict=False):
        (_, *titles), *lines = side_by_side(some, tables)
        spans = (
            rf"\multicolumn{{{len(list(cells))}}}{{c}}{{{escape(title.text)}}}"
            for title, cells in groupby(titles)
        )
        tabulars.append(_tabular(lines, True, " & ".join(["", *spans]) + r" \\"))
    return _float(TITLE, [*tabulars, _tabular(recipes(tables))], summary_notes(tables))


def _float(title: str, tabulars: list[str], sentences: list[str]) -> str:
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{escape(title)}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}",
        *tabulars,
        rf"\parbox{{\linewidth}}{{{escape(' '.join(sentences))}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _tabular(lines: list[list[Cell]], ends_in_lead: bool = False, *above: str) -> str:
    label_width, *widths = column_widths(lines)
    label_column, start = "l", ""
    if label_width > LONGEST_UNWRAPPED_LABEL:
        label_column = rf"p{{\dimexpr\linewidth-{EM_PER_CHARACTER * sum(widths):.1f}em\relax}}"
        start = r"\raggedright "
    header, *body = (
        start + " & ".join([escape(label.text), *map(_number, numbers)]) + r" \\"
        for label, *numbers in lines
    )
    if ends_in_lead:
        body.insert(-1, r"\midrule")
    return "\n".join(
        [
            rf"\begin{{tabular}}{{@{{}}{label_column}{'r' * len(widths)}@{{}}}}",
            *(r"\toprule", *above, header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}\par\smallskip",
        ]
    )


def _number(cell: Cell) -> str:
    text = escape(cell.text).replace("-{}", "$-$")
    command = r"\textbf" if cell.bold else r"\underline" if cell.underlined else ""
    return f"{command}{{{text}}}" if command else text
