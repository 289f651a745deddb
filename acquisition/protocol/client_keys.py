"""Where a client finds its keys."""

import os
from pathlib import Path

KEYS_VARIABLE = "VIEWSPHERE_KEYS"


def client_keys(folder: str | Path | None) -> Path | None:
    """The folder given, or else the one named in the environment."""
    folder = folder or os.environ.get(KEYS_VARIABLE)
    return Path(folder) if folder else None
