"""Tables for a paper. Names are users' text, and stay text."""

import re
from collections.abc import Iterable, Sequence
from math import ceil

from usbench.leaderboard.cells import label, show_number, show_sample
from usbench.leaderboard.view import OWN_ROW, View, main_conditions, own_values, usual_metrics
from usbench.plumbing.table import Table
from usbench.tasks.task import Metric

PREAMBLE = "% Needs \\usepackage{booktabs,graphicx}\n"
_IN_ONE_COLUMN, _ACROSS_A_PAGE = 6, 12
"""The most columns of numbers that stay legible."""
_ACRONYMS = r"psnr|ssim|ser|mse|cnr|snr|fwhm"
_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # After a row's \\, a bracket or a star would be read as its argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
}


def plain_table(table: Table) -> str:
    alignment = "l" * table.keys + "r" * (len(table.header) - table.keys)
    header, *rows = (_line(map(_text, cells)) for cells in (table.header, *table.rows))
    caption = _text(" ".join([f"{table.title}.", *table.notes]))
    return _float([header, r"\midrule", *rows], alignment, caption, None, wide=False)


def paper_table(view: View) -> str:
    """A row for each method, and for each condition a column of each metric."""
    board, metrics = view.board, view.metrics or usual_metrics(view.board.task)
    standings = view.standings(metrics[0])
    scored = [column for column in board.columns if any(column in s.scores for s in standings)]
    columns = view.columns or [name for name in main_conditions(board) if name in scored] or scored
    cells = {metric: _cells(view, metric, columns) for metric in metrics}
    order = view.names or [standing.entry.result.name for standing in standings]
    names = [name for name in (*order, None) if any(each.get(name) for each in cells.values())]

    # Conditions that are too many for a page go on below, in blocks of equal width.
    blocks = ceil(len(columns) / max(1, _ACROSS_A_PAGE // len(metrics)))
    width, lines = ceil(len(columns) / blocks), []
    for start in range(0, len(columns), width):
        block = columns[start : start + width]
        lines += [r"\midrule"] if start else []
        lines += [*_headings(block, metrics), r"\midrule"]
        for name in names:
            row = (cells[m].get(name, {}).get(column, "--") for column in block for m in metrics)
            lines.append(_line([rf"\textit{{{OWN_ROW}}}" if name is None else _text(name), *row]))

    targets = board.task.targets.listing(board.split)
    sample = show_sample(len(targets), len({target.group for target in targets}))
    caption = (
        f"{' / '.join(_heading_words(label(metric)) for metric in metrics)} on usbench's "
        f"{board.task.name} {board.split} (protocol {board.task.protocol_version}, {sample}). "
        "The best is in bold, and the second underlined."
    )
    key = re.sub(r"\W+", "-", board.title.replace("_", "-"))
    count = width * len(metrics)
    caption = _text(caption[0].upper() + caption[1:])
    return _float(lines, "l" + "c" * count, caption, key, wide=count > _IN_ONE_COLUMN)


def _cells(view: View, metric: Metric, columns: Sequence[str]) -> dict[str | None, dict[str, str]]:
    """Method → column → cell. The target's own values, where there are any, are under None."""
    standings = view.standings(metric)
    cells: dict[str | None, dict[str, str]] = {s.entry.result.name: {} for s in standings}
    for column in columns:
        shown = {
            s.entry.result.name: show_number(s.scores[column].mean, metric)
            for s in standings
            if column in s.scores
        }
        # Numbers that read the same are marked the same.
        order = sorted(set(shown.values()), key=lambda text: -metric.sign * float(text))
        marks = dict(zip(order, ("textbf", "underline") if metric.better else (), strict=False))
        for name, text in shown.items():
            number = text.replace("-", "$-$")
            cells[name][column] = f"\\{marks[text]}{{{number}}}" if text in marks else number
    if own := own_values(view.board, metric):
        cells[None] = {column: show_number(value.mean, metric) for column, value in own.items()}
    return cells


def _headings(columns: Sequence[str], metrics: Sequence[Metric]) -> list[str]:
    titles = [_text(re.sub(r"\bx(?=\d)", "×", column)) for column in columns]
    if len(metrics) == 1:
        return [_line(["Method", *titles])]
    span = len(metrics)
    starts = range(2, 2 + span * len(columns), span)
    names = [
        r"\\".join(map(_text, _heading_words(metric.name).split()))
        + (r"$\downarrow$" if metric.better == "lower" else "")
        for metric in metrics
    ]
    return [
        _line(["", *(rf"\multicolumn{{{span}}}{{c}}{{{title}}}" for title in titles)]),
        " ".join(rf"\cmidrule(lr){{{start}-{start + span - 1}}}" for start in starts),
        _line(["Method", *[rf"\shortstack{{{name}}}" for name in names] * len(columns)]),
    ]


def _heading_words(name: str) -> str:
    return re.sub(rf"(?:{_ACRONYMS})\b", lambda found: found[0].upper(), name.replace("_", " "))


def _float(lines: list[str], alignment: str, caption: str, key: str | None, wide: bool) -> str:
    """A wide one spans both columns of a two-column page. Either shrinks if it does not fit."""
    kind = "table*" if wide else "table"
    return "\n".join(
        [
            rf"\begin{{{kind}}}",
            r"\centering",
            rf"\caption{{{caption}}}",
            *([rf"\label{{tab:{key}}}"] if key else []),
            r"\smallskip\small\setlength{\tabcolsep}{3pt}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
            r"\toprule",
            *lines,
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\end{{{kind}}}",
            "",
        ]
    )


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _text(text: str) -> str:
    return text.translate(str.maketrans(_ESCAPES))
