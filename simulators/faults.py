"""What can go wrong with a rig, switched on from its rig file. The same seed gives the same mishaps."""

import random
from collections import Counter
from typing import Annotated

from pydantic import Field

from drivers.settings import Section

Chance = Annotated[float, Field(ge=0, le=1)]

MOVE_FAULTS = ("reboot", "alarm", "silence", "garbled_line", "half_line", "unplug")
FRAME_FAULTS = ("frozen_frames", "dropped_frames")
HAND_FAULTS = ("unturned",)
FAULTS = MOVE_FAULTS + FRAME_FAULTS + HAND_FAULTS


class FaultSettings(Section):
    seed: int = 0
    # The chance of each at every move. They strike on the way, or just after arrival.
    reboot: Chance = 0.0
    alarm: Chance = 0.0
    silence: Chance = 0.0
    garbled_line: Chance = 0.0
    half_line: Chance = 0.0
    unplug: Chance = 0.0
    # The chance at every frame that a spell of them begins.
    frozen_frames: Chance = 0.0
    dropped_frames: Chance = 0.0
    # The chance at every question that the person confirms without moving anything.
    unturned: Chance = 0.0
    # Always there.
    stale_frames: int = Field(default=4, ge=0, le=100)  # the length of the camera's queue; webcams do have one
    backlash: float = Field(default=0.0, ge=0, le=20)  # degrees of play in the table's gears
    gear_ratio: float = Field(default=1.0, ge=-10, le=10)  # degrees that the table turns for each one asked
    arm_ratio: float = Field(default=1.0, ge=-10, le=10)  # and the arm
    sag: float = Field(default=0.0, ge=0, le=1000)  # degrees a second by which a released arm sinks


class Faults:
    def __init__(self, settings: FaultSettings) -> None:
        self.settings = settings
        self.armed = False  # chance plays no part until the rig is open
        self.struck: Counter[str] = Counter()
        self.random = random.Random(settings.seed)
        self._injected: list[str] = []

    def set(self, **changes: float) -> None:
        """Change settings from now on, as in `faults.set(reboot=0.1, backlash=0.5)`."""
        self.settings = FaultSettings.model_validate(self.settings.model_dump() | changes)

    def inject(self, fault: str) -> None:
        """Make this fault strike half way through the next move, or at the next frame or question."""
        if fault not in FAULTS:
            raise ValueError(f"no fault {fault!r}; choose from {', '.join(FAULTS)}")
        self._injected.append(fault)

    def draw(self, kinds: tuple[str, ...], duration: float = 0.0) -> tuple[str, float] | None:
        """The fault that befalls this move or frame, if any, and after how many seconds."""
        for kind in kinds:
            if kind in self._injected:
                self._injected.remove(kind)
                delay = duration / 2
            elif self.armed and (chance := getattr(self.settings, kind)) and self.random.random() < chance:
                delay = self.random.uniform(0, 1.5 * duration)
            else:
                continue
            self.struck[kind] += 1
            return kind, delay
        return None

    def spell(self) -> float:
        """How many seconds a passing fault lasts: drivers outwait the short ones, and must give up on the long."""
        return self.random.uniform(0.5, 8.0)
