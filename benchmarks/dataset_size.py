"""Time and peak memory of every dataset command, start-up included, at the usual size and at ten times it.

usage: python benchmarks/dataset_size.py SCRATCH [--cases usual large 12mp]

The index cases use distinct 32-pixel pictures, so they measure the store and not the codecs. Needs a Unix system.
User time is viewsphere's own, and system time is mostly the file system's: `cp` shows how that grows by itself.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    objects: int
    rings: int
    azimuths: int
    width: int
    height: int

    @property
    def views(self) -> int:
        return self.objects * self.rings * self.azimuths * 2


CASES = {"usual": Case(10, 21, 80, 32, 32), "large": Case(100, 21, 80, 32, 32), "12mp": Case(1, 1, 12, 4000, 3000)}
COMMANDS = (
    "cp -R views OUT",
    "import views data",
    "import views data",
    "dataset info data",
    "dataset verify data",
    "dataset views data object0",
    "dataset review data",
    "dataset set-aside data",
    "dataset rename data object0 first",
    "dataset symmetry data first half-turn",
    "dataset calibrate data --intrinsics CAMERA --distance 700",
    "dataset remove data --views 1 2 3",
    "dataset remove data --object first",
    "dataset removed data",
    "dataset undo data",
    "dataset purge data",
    "dataset merge OUT data",
    "export data OUT --format folder",
    "export data OUT --format bop",
    "export data OUT --format colmap",
    "export data OUT --format nerfstudio",
)


def write_views(folder: Path, case: Case) -> None:
    import cv2
    import numpy as np

    from acquisition.formats.poses import write_poses

    rng = np.random.default_rng(0)

    def rows() -> Iterator[tuple[str, str, float, float, str]]:
        for number, ring, step, lamp in np.ndindex(case.objects, case.rings, case.azimuths, 2):
            file = f"object{number}/{ring}_{step}_{lamp}.jpg"
            (folder / file).parent.mkdir(exist_ok=True)
            blobs = rng.integers(0, 256, (case.height // 8, case.width // 8, 3), np.uint8)
            cv2.imwrite(str(folder / file), cv2.resize(blobs, (case.width, case.height)))
            yield file, f"object{number}", step * 360 / case.azimuths, ring * 4.5, f"lamp{lamp}"

    folder.mkdir()
    write_poses(folder / "poses.csv", rows())


def measure(command: str, folder: Path) -> tuple[float, float, float, float]:
    """Wall, user and system seconds, and peak megabytes."""
    began = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        arguments = ([] if command.startswith("cp") else [sys.executable, "-m", "viewsphere"]) + command.split()
        process = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{command} failed: {errors.read()}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - began, usage.ru_utime, usage.ru_stime, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder with 15 GB free")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    for case in map(CASES.__getitem__, options.cases):
        camera = f"{3 * case.width},{3 * case.width},{(case.width - 1) / 2},{(case.height - 1) / 2}"
        print(f"\n{case.views:,} views of {case.objects} objects, {case.width}x{case.height}\n")
        print("| Command | Wall s | User s | System s | Peak MB |\n|---|---|---|---|---|")
        with tempfile.TemporaryDirectory(dir=options.scratch) as name:
            folder = Path(name)
            with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts from this process's, so it stays small
                pool.submit(write_views, folder / "views", case).result()
            # Outputs stay until the end, because a file system may be slow to make files just after many were deleted.
            for number, command in enumerate(COMMANDS):
                figures = measure(command.replace("CAMERA", camera).replace("OUT", f"out{number}"), folder)
                print("| `{}` | {:.2f} | {:.2f} | {:.2f} | {:.0f} |".format(command, *figures), flush=True)


if __name__ == "__main__":
    main()
