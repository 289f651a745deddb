"""What a method keeps of one object."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from numpy.typing import NDArray

Arrays = Mapping[str, NDArray]


@dataclass(frozen=True)
class Learned:
    arrays: Arrays
    warnings: list[str] = field(default_factory=list)
