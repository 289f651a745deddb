"""What a check has to say."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """A problem would spoil a capture. A warning may, or tells of something that could not be checked."""

    level: Literal["ok", "warning", "problem"]
    topic: str
    message: str
