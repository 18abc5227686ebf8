"""Progress bars and notices on standard error."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ..core.progress import tracking


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the library's progress and log messages while the block runs."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )

    def tracker(steps: Iterable[Any], description: str, total: int | None) -> Iterator[Any]:
        task = bars.add_task(description, total=None)
        try:
            yield from bars.track(steps, total=total, task_id=task)
        finally:
            bars.remove_task(task)

    said: set[str] = set()

    class Notices(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if (message := record.getMessage()) not in said:  # every fold may say the same
                said.add(message)
                console.print(message)

    logger, notices = logging.getLogger("terahisto"), Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(notices)
    try:
        with bars, tracking(tracker):
            yield
    finally:
        logger.removeHandler(notices)
