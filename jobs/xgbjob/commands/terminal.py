"""Progress bars and the result table."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from xgbjob import logs
from xgbjob_api.result import Progress, Result


@contextmanager
def showing_progress() -> Iterator[Callable[[Progress], None]]:
    """Bars on a terminal, and log lines elsewhere. Both go to standard error."""
    if not sys.stderr.isatty():
        yield logs.ProgressLines()
        return
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = bars.TextColumn("{task.description:<9}"), bars.BarColumn(), bars.TaskProgressColumn()
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=console, transient=True) as display:
        tasks: dict[str, bars.TaskID] = {}

        def show(progress: Progress) -> None:
            if progress.stage not in tasks:
                for earlier in tasks.values():
                    display.update(earlier, total=1, completed=1)
                tasks[progress.stage] = display.add_task(progress.stage, total=None)
            display.update(tasks[progress.stage], total=progress.total or None, completed=progress.done)

        yield show


def print_result(result: Result) -> None:
    rows, timings = result.rows, result.timings.document()
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in rows.dropped_by.items())
    held_back = f" ({rows.validation:,} of them held back for early stopping)" if rows.validation else ""
    lines = {
        "Run": result.run_id + (" (pinned)" if result.pinned_by else ""),
        "Metrics": "  ".join(f"{name} {value:.6g}" for name, value in result.metrics.items()),
        "Accepted": result.accepted and result.verdict,
        "Rows": f"{rows.train:,} train{held_back}, {rows.evaluation:,} evaluation, {rows.dropped:,} dropped"
        + (f" ({reasons})" if reasons else ""),
        "Unreadable": ", ".join(f"{count:,} in {name}" for name, count in result.unreadable_values.items()),
        "Params": "  ".join(f"{name}={value}" for name, value in result.params.items()),
        "Device": f"{result.workers} x {result.device} ({result.device_name})",
        "Seconds": "  ".join(f"{stage} {seconds:.1f}" for stage, seconds in timings.items() if seconds >= 0.05),
        "Model": result.model_uri,
        "Report": result.report_uri,
    }
    print("\n".join(f"{name:<11}{value}" for name, value in lines.items() if value), flush=True)


def print_warnings(result: Result) -> None:
    for warning in result.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
