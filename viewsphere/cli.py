"""The `viewsphere` command."""

import argparse
import atexit
import gc
import importlib
import io
import os
import pkgutil
import re
import sys
from collections.abc import Sequence

from viewsphere import __version__, commands
from viewsphere_core.errors import ViewsphereError

# As OpenCV, C++ libraries and Python's threads say it; none of them raises a MemoryError.
_OUT_OF_MEMORY = re.compile(r"Insufficient memory|Failed to allocate|bad_alloc|can't start new thread")


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="viewsphere",
        description="Teach objects on a turntable, then recognise them and their pose from any camera.",
        epilog="Start with: viewsphere demo",
    )
    root.add_argument("--version", action="version", version=f"viewsphere {__version__}")
    subparsers = root.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{commands.__name__}.{module.name}").register(subparsers)
    return root


def _prepare_process() -> None:
    # OpenCV would print its own warnings before our one message, and BLAS threads only slow our small products.
    for name, value in (
        ("OPENCV_LOG_LEVEL", "SILENT"),
        ("OPENCV_FFMPEG_LOGLEVEL", "-8"),
        ("OPENBLAS_NUM_THREADS", "1"),
    ):
        os.environ.setdefault(name, value)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing numba makes so many objects that collecting them, and again at exit, takes a third of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    _prepare_process()
    try:
        return int(options.run(options) or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return 1
    except ViewsphereError as error:
        print(f"viewsphere: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"viewsphere: {error}. Check the path, its permissions and the free disk space.", file=sys.stderr)
        return 1
    except Exception as error:
        if not isinstance(error, MemoryError) and not _OUT_OF_MEMORY.search(str(error)):
            raise
        print(
            "viewsphere: out of memory. Finished work is kept. Close other programs, or use smaller pictures, fewer "
            "views or fewer threads.",
            file=sys.stderr,
        )
        return 1
    except KeyboardInterrupt:
        print("viewsphere: interrupted. Finished work is kept; run the command again to go on.", file=sys.stderr)
        return 1
