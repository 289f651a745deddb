"""Progress bars for the commands."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


class _AboveTheBar(logging.Handler):
    """Gives a notice a line of its own. tqdm's handler for this would load asyncio at every start."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(self.format(record), file=sys.stderr)


@contextmanager
def progress_bar(description: str, unit: str = "views") -> Iterator[Callable[[int, int], None]]:
    """Give a callable (done, total) that draws progress and time left on standard error.

    Work that ends within a second draws nothing, and a log gets an update only every ten seconds.
    """
    with ExitStack() as stack:
        bar = None

        def report(done: int, total: int) -> None:
            nonlocal bar
            if bar is None:
                from tqdm import tqdm

                # Starting from `done` keeps resumed work out of the rate, and so out of the time left.
                interval = 0.1 if sys.stderr.isatty() else 10
                bar = tqdm(desc=description, unit=f" {unit}", initial=done, total=total, delay=1, mininterval=interval)
                stack.enter_context(bar)
                logging.root.addHandler(handler := _AboveTheBar())
                stack.callback(logging.root.removeHandler, handler)
            bar.total = total
            bar.update(done - bar.n)

        yield report
