"""Tables as LaTeX that needs only booktabs."""

from graphcf.reports.layout import Cell, grid, in_blocks, notes
from graphcf.reports.table import Table

METRICS_ACROSS = 2
LONGEST_UNWRAPPED_LABEL = 16

_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    # Braces keep these from forming ligatures, or from being read as options of a line break.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {
        "-": "-{}",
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


def to_latex(tables: list[Table]) -> str:
    return "\n".join(["% Needs \\usepackage{booktabs}.", *map(_float, tables)])


def _float(table: Table) -> str:
    blocks = (grid(table, metrics, p_values=False) for metrics in in_blocks(table, METRICS_ACROSS))
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{escape(table.split.title)}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}",
        *(_tabular(block) for block in blocks),
        rf"\parbox{{\linewidth}}{{{escape(' '.join(notes(table)))}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _tabular(lines: list[list[Cell]]) -> str:
    wrapped = max(len(line[0].text) for line in lines) > LONGEST_UNWRAPPED_LABEL
    label_column, start = (r"p{0.22\linewidth}", r"\raggedright ") if wrapped else ("l", "")
    header, *body = (
        start + " & ".join([escape(label.text), *map(_number, numbers)]) + r" \\"
        for label, *numbers in lines
    )
    return "\n".join(
        [
            rf"\begin{{tabular}}{{@{{}}{label_column}{'r' * (len(lines[0]) - 1)}@{{}}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}\par\smallskip",
        ]
    )


def _number(cell: Cell) -> str:
    text = escape(cell.text).replace("-{}", "$-$")
    return rf"\textbf{{{text}}}" if cell.bold else text
