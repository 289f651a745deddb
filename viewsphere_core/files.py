"""Reading a user's file within a limit of size."""

import errno
from pathlib import Path


def read_at_most(path: Path, limit: int) -> bytes:
    """Raises OSError, whose `strerror` names the cause, also past the limit. A pipe is limited like a file."""
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        size = f"{limit >> 20} MB" if limit >= 1 << 20 else f"{limit >> 10} KiB"
        raise OSError(errno.EFBIG, f"it is larger than {size}")
    return data
