"""Tables as LaTeX that needs only booktabs."""

from graphcf.reports.layout import Cell, column_widths, grid, in_blocks, notes
from graphcf.reports.table import ScoreTable

METRICS_ACROSS = 2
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
    floats = (
        _float(table, metrics) for table in tables for metrics in in_blocks(table, METRICS_ACROSS)
    )
    return "\n".join([r"% Needs \usepackage{booktabs}.", *floats])


def _float(table: ScoreTable, metrics: list[str]) -> str:
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{escape(table.split.title)}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}",
        _tabular(grid(table, metrics, p_values=False)),
        rf"\parbox{{\linewidth}}{{{escape(' '.join(notes(table)))}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _tabular(lines: list[list[Cell]]) -> str:
    label_width, *widths = column_widths(lines)
    label_column, start = "l", ""
    if label_width > LONGEST_UNWRAPPED_LABEL:
        label_column = rf"p{{\dimexpr\linewidth-{EM_PER_CHARACTER * sum(widths):.1f}em\relax}}"
        start = r"\raggedright "
    header, *body = (
        start + " & ".join([escape(label.text), *map(_number, numbers)]) + r" \\"
        for label, *numbers in lines
    )
    if len(body) > 1:  # The last line is the best row's lead.
        body.insert(-1, r"\midrule")
    return "\n".join(
        [
            rf"\begin{{tabular}}{{@{{}}{label_column}{'r' * len(widths)}@{{}}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}\par\smallskip",
        ]
    )


def _number(cell: Cell) -> str:
    text = escape(cell.text).replace("-{}", "$-$")
    command = r"\textbf" if cell.bold else r"\underline" if cell.underlined else ""
    return f"{command}{{{text}}}" if command else text
