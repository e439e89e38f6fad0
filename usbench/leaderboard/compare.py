"""Paired tests of one method against others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from usbench.leaderboard.board import Board
from usbench.leaderboard.formats import Report
from usbench.leaderboard.tables import BLANK, label, show, show_number
from usbench.leaderboard.view import Contender, View, choose
from usbench.plumbing.errors import UsbenchError, unknown
from usbench.plumbing.table import Table
from usbench.scoring.statistics import ALPHA, Interval, holm, interval, p_value
from usbench.tasks import all_tasks, get_task
from usbench.tasks.task import Metric

if TYPE_CHECKING:
    import pandas as pd

_LEAST_P = 1e-4


@dataclass(frozen=True)
class Difference:
    """A method's scores minus a rival's. With only one group there are no p-values."""

    condition: str
    rival: str
    value: Interval
    p: float | None
    p_holm: float | None
    better: str | None
    """The name of the one that is significantly better, if either is."""


@dataclass(frozen=True)
class Family:
    """The tests that are corrected together: all those of one board and metric."""

    board: Board
    subset: str
    metric: Metric
    method: str
    targets: int
    groups: int
    differences: list[Difference]

    @property
    def place(self) -> str:
        return f"{self.board.title} {self.subset}".strip()

    @property
    def sample(self) -> str:
        groups = f" in {self.groups} groups" if self.groups != self.targets else ""
        return f"n = {self.targets}{groups}"

    @property
    def test(self) -> str:
        count = len(self.differences)
        return "paired t-test" + (f", Holm-corrected over {count} tests" if count > 1 else "")

    def table(self) -> Table:
        return Table(
            f"{self.method} minus each rival on {self.place}: {self.sample}, 95% intervals",
            ["condition", "rival", label(self.metric), "p", "Holm's p", "better"],
            [
                [
                    each.condition,
                    each.rival,
                    show(each.value, self.metric, "+"),
                    show_p(each.p),
                    show_p(each.p_holm),
                    each.better or "neither",
                ]
                for each in self.differences
            ],
            keys=2,
            notes=[f"A method is better where p < {ALPHA} in a {self.test}."],
        )

    def statement(self, difference: Difference) -> str:
        value, metric, rival = difference.value, self.metric, difference.rival
        verdict = {
            self.method: f"is significantly better than {rival}",
            rival: f"is significantly worse than {rival}",
            None: f"does not differ significantly from {rival}",
        }[difference.better]
        mean, low, high = (show_number(x or 0, metric, "+") for x in msgspec.structs.astuple(value))
        if difference.p_holm is None:
            verdict, evidence = f"cannot be told from {rival}", f"{self.sample}, too few to test"
        else:
            p = show_p(difference.p_holm)
            p = p.replace("<", "< ") if p.startswith("<") else f"= {p}"
            evidence = f"95% interval {low} to {high}; {self.sample}; p {p}, {self.test}"
        amount = f"{mean} {metric.unit}".strip()
        return (
            f"On {self.place} at {difference.condition}, {self.method} {verdict}: "
            f"{metric.name} {amount} ({evidence})."
        )


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    families: list[Family]

    def __repr__(self) -> str:
        """A sentence for each test, as a paper would state it."""
        return "\n".join(f.statement(each) for f in self.families for each in f.differences)

    def tables(self) -> list[Table]:
        return [family.table() for family in self.families]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each test. `mean`, `low` and `high` are of `method` minus `rival`."""
        import pandas as pd

        frame = pd.DataFrame(
            {
                "task": family.board.task.name,
                "split": family.board.split,
                "subset": family.subset,
                "method": family.method,
                "rival": each.rival,
                "condition": each.condition,
                "metric": family.metric.name,
                **msgspec.structs.asdict(each.value),
                "n": family.targets,
                "groups": family.groups,
                "p": each.p,
                "p_holm": each.p_holm,
                "better": each.better,
                "protocol": family.board.task.protocol_version,
            }
            for family in self.families
            for each in family.differences
        )
        return frame.astype(dict.fromkeys(["low", "high", "p", "p_holm"], float))


def compare(
    method: Contender,
    *rivals: Contender,
    task: str | Iterable[str] = (),
    split: str | None = None,
    conditions: Iterable[str] = (),
    metrics: Iterable[str] = (),
    subset: str | None = None,
) -> Comparison:
    """Test `method` against each of `rivals`, wherever both have scores.

    Each is a `Result`, an entry's name, a result file or a folder of predictions. `task`, `split`
    and `conditions` narrow the tests, and `subset` their targets to one class or organ. `metrics`
    replace the one that ranks the board.
    """
    if not rivals:
        raise UsbenchError("Give a method and at least one rival, as compare(A, B, C).")
    tasks = [get_task(name) for name in ([task] if isinstance(task, str) else task) or all_tasks()]
    splits = dict.fromkeys(name for each in tasks for name in each.splits)
    if split and split not in splits:
        raise unknown("split", split, splits)
    boards = [
        board
        for t in tasks
        for name in t.splits
        if split in (None, name)
        for board in Board.versions(t, name)
    ]
    if subset:
        subsets = dict.fromkeys(name for board in boards for name in board.subsets)
        if subset not in subsets:
            raise unknown("subset", subset, subsets)
        boards = [board for board in boards if subset in board.subsets]
    views = choose(boards, [method, *rivals], conditions, metrics)
    families = [
        family
        for view in views
        if view.board.entries[0].result.name == view.names[0]
        for metric in view.metrics or [view.board.task.rank_by]
        if (family := _family(view, metric, subset or "")).differences
    ]
    if not families:
        first, *others = views[0].names
        raise UsbenchError(
            f"{first} and {' or '.join(others)} have no task, split and condition in common."
        )
    return Comparison(families)


def show_p(p: float | None) -> str:
    if p is None:
        return BLANK
    return f"<{_LEAST_P}" if p < _LEAST_P else f"{p:.4f}"


def _family(view: View, metric: Metric, subset: str) -> Family:
    if not metric.better:
        raise UsbenchError(f"Neither a higher nor a lower {metric.name} is better. Choose another.")
    board = view.board
    names = [entry.result.name for entry in board.entries]
    ours, *others = (
        entry.result.samples.select(subset) if subset else entry.result.samples
        for entry in board.entries
    )
    gaps = {
        (column, rival): ours.values(conditions, metric.name)
        - theirs.values(conditions, metric.name)
        for column in view.columns or board.columns
        for rival, theirs in zip(names[1:], others, strict=True)
        if ours.has(conditions := board.columns[column]) and theirs.has(conditions)
    }
    groups = len(set(ours.groups))
    p_values = [p_value(gap, ours.groups) for gap in gaps.values()] if groups > 1 else []
    tests: Sequence[tuple[float | None, float | None]]
    tests = list(zip(p_values, holm(p_values), strict=True)) or [(None, None)] * len(gaps)
    differences = []
    for ((column, rival), gap), (p, corrected) in zip(gaps.items(), tests, strict=True):
        value, better = interval(gap, ours.groups), None
        if corrected is not None and corrected < ALPHA:
            better = names[0] if metric.sign * value.mean > 0 else rival
        differences.append(Difference(column, rival, value, p, corrected, better))
    return Family(board, subset, metric, names[0], len(ours.targets), groups, differences)
