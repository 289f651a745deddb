"""The papers' configurations: three colour spaces, each with one to three levels."""

from dataclasses import dataclass
from typing import get_args

from recognition.published.wavelets import ColourSpace


@dataclass(frozen=True)
class PublishedConfig:
    space: ColourSpace
    levels: tuple[int, ...]  # coarse to fine


CONFIGS = {
    f"paper-{space}-{''.join(map(str, levels))}": PublishedConfig(space, levels)
    for space in get_args(ColourSpace)
    for levels in ((3,), (3, 2), (3, 2, 1))
}
