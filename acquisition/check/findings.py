"""What a check has to say."""

from dataclasses import dataclass
from typing import Literal

TOO_PLAIN = "Put a printed, unsymmetric object in the middle of the table, and check again."


@dataclass(frozen=True)
class Finding:
    """A problem would spoil a capture. A warning may, or tells of something that could not be checked."""

    level: Literal["ok", "warning", "problem"]
    topic: str
    message: str
