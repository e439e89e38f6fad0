"""Paired tests of one method against others."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from usbench.leaderboard.board import Board
from usbench.leaderboard.cells import label, show, show_number, show_p, show_sample
from usbench.leaderboard.formats import Report
from usbench.leaderboard.view import Contender, View, choose
from usbench.plumbing.errors import UsbenchError, unknown
from usbench.plumbing.table import Table
from usbench.scoring.statistics import ALPHA, Interval, holm, interval, p_value
from usbench.tasks import all_tasks, get_task
from usbench.tasks.task import OVERALL, Metric

if TYPE_CHECKING:
    import pandas as pd

_NOTE = (
    f"Paired t-tests. A method is better where Holm's p is under {ALPHA}. The rows of {OVERALL} "
    "are corrected together, and so are all the other rows."
)


@dataclass(frozen=True)
class Difference:
    """A method's scores minus a rival's. With only one group there are no p-values."""

    condition: str
    rival: str
    value: Interval
    p: float | None
    p_holm: float | None
    tests: int
    """How many were corrected together."""
    better: str | None
    """The name of the one that is significantly better, if either is."""


@dataclass(frozen=True)
class Contest:
    """The tests of one board and metric."""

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
        return show_sample(self.targets, self.groups)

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
            notes=[_NOTE],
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
            evidence = f"95% interval {low} to {high}; {self.sample}; p {p}, paired t-test"
            if difference.tests > 1:
                evidence += f", Holm-corrected over {difference.tests} tests"
        amount = f"{mean} {metric.unit}".strip()
        return (
            f"On {self.place} at {difference.condition}, {self.method} {verdict}: "
            f"{metric.name} {amount} ({evidence})."
        )


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    contests: list[Contest]

    def __repr__(self) -> str:
        """A sentence for each test, as a paper would state it."""
        return "\n".join(f.statement(each) for f in self.contests for each in f.differences)

    def tables(self) -> list[Table]:
        return [contest.table() for contest in self.contests]

    def to_frame(self) -> pd.DataFrame:
        """A row for each test. `mean`, `low` and `high` are of `method` minus `rival`."""
        import pandas as pd

        frame = pd.DataFrame(
            {
                "task": contest.board.task.name,
                "split": contest.board.split,
                "subset": contest.subset,
                "method": contest.method,
                "rival": each.rival,
                "condition": each.condition,
                "metric": contest.metric.name,
                **msgspec.structs.asdict(each.value),
                "n": contest.targets,
                "groups": contest.groups,
                "p": each.p,
                "p_holm": each.p_holm,
                "better": each.better,
                "protocol": contest.board.task.protocol_version,
            }
            for contest in self.contests
            for each in contest.differences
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
    contests = [
        contest
        for view in views
        if view.board.entries[0].result.name == view.names[0]
        for metric in view.metrics or [view.board.task.rank_by]
        if (contest := _contest(view, metric, subset or "")).differences
    ]
    if not contests:
        first, *others = views[0].names
        raise UsbenchError(
            f"{first} and {' or '.join(others)} have no task, split and condition in common."
        )
    return Comparison(contests)


def _contest(view: View, metric: Metric, subset: str) -> Contest:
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
    p_values = {test: p_value(gap, ours.groups) for test, gap in gaps.items() if groups > 1}
    # `overall` was fixed beforehand as what ranks, so it does not pay for the other columns.
    primary = [test for test in p_values if test[0] == OVERALL]
    corrected = {
        test: (p, len(family))
        for family in (primary, [test for test in p_values if test not in primary])
        for test, p in zip(family, holm([p_values[test] for test in family]), strict=True)
    }
    differences = []
    for (column, rival), gap in gaps.items():
        value, better = interval(gap, ours.groups), None
        p_holm, tests = corrected.get((column, rival), (None, 0))
        if p_holm is not None and p_holm < ALPHA:
            better = names[0] if metric.sign * value.mean > 0 else rival
        p = p_values.get((column, rival))
        differences.append(Difference(column, rival, value, p, p_holm, tests, better))
    return Contest(board, subset, metric, names[0], len(ours.targets), groups, differences)
