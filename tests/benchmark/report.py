"""Measurements as lines of text."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmark.measure import Figures

SMALLER, LARGER = "840", "8400"
MOST_GROWN = 8


@dataclass
class Row:
    project: str
    way: str
    case: str
    step: str
    figures: Figures
    # Counted through `serve` only, and not for a repeat.
    round_trips: int | None


HEADING = (
    f"{'case':36}{'step':8}{'way':11}{'wall ms':>9}{'CPU ms':>9}{'peak MiB':>9}"
    f"{'requests':>9}{'in turn':>8}{'read KB':>9}{'result KB':>10}"
)


def line(row: Row) -> str:
    it = row.figures
    return (
        f"{row.case:36}{row.step:8}{row.way:11}{it.wall_ms:9.1f}{it.cpu_ms:9.1f}{it.peak_mib:9.1f}"
        f"{it.requests:9}{'' if row.round_trips is None else row.round_trips:>8}"
        f"{it.upstream_bytes / 1000:9.0f}{it.result_bytes / 1000:10.1f}"
    )


def growth(rows: list[Row]) -> Iterator[str]:
    """The steps that grow most with ten times the nodes, summed over the ways in."""

    def total(measure: str, project: str, case: str, step: str) -> float:
        own = (row for row in rows if (row.project, row.case, row.step) == (project, case, step))
        return float(sum(getattr(row.figures, measure) for row in own))

    steps = {(row.case, row.step) for row in rows if row.project == SMALLER}
    for measure, title in [("cpu_ms", "CPU time"), ("peak_mib", "Peak memory")]:
        yield f"\n{title} from {SMALLER} to {LARGER} nodes, where it grows most"
        factors = [
            (total(measure, LARGER, *it) / total(measure, SMALLER, *it), *it) for it in steps
        ]
        for factor, case, step in sorted(factors, reverse=True)[:MOST_GROWN]:
            yield f"{case:36}{step:8}{factor:5.1f} times"
