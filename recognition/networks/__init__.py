"""The networks that ship with the recogniser, and their weights. `viewsphere fit` remakes them."""

import os
from pathlib import Path

import xxhash

FOLDER = Path(os.environ.get("VIEWSPHERE_WEIGHTS") or Path(__file__).with_name("weights"))


def checksums() -> dict[str, str]:
    return {
        file.name: xxhash.xxh3_64_hexdigest(file.read_bytes())
        for file in sorted(FOLDER.iterdir())
        if file.suffix != ".json"
    }
