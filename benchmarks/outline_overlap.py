"""How well the outlines found in real photographs overlap their true masks, with no poses and no mark.

usage: python benchmarks/outline_overlap.py FOLDER

FOLDER holds photos/ and, under the same names, true-masks/*.png. Names that differ before a dash are of other objects.
"""

import argparse
import itertools
import time
from pathlib import Path

import cv2
import numpy as np

from acquisition.store import list_pictures, read_picture
from recognition.outlines import find_outlines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, overlaps, began = parser.parse_args().folder, [], time.process_time()
    files = sorted(list_pictures(folder / "photos"))
    for _, group in itertools.groupby(files, lambda file: file.stem.partition("-")[0] if "-" in file.stem else ""):
        own = list(group)
        for file, mask in zip(own, find_outlines([read_picture(file) for file in own]), strict=True):
            truth = np.asarray(cv2.imread(folder / "true-masks" / f"{file.stem}.png", cv2.IMREAD_GRAYSCALE)) > 127
            overlaps.append(0 if mask is None else (truth & (mask > 0)).sum() / (truth | (mask > 0)).sum())
    print(
        f"{len(files)} photographs: median overlap {np.median(overlaps):.3f}, least {min(overlaps):.3f}, "
        f"{(time.process_time() - began) / len(files):.2f} core-seconds each"
    )


if __name__ == "__main__":
    main()
