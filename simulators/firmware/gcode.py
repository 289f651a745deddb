"""G-code lines as GRBL reads them."""

import re
from dataclasses import dataclass, field

MAX_CHARACTERS = 79
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)")
_GROUPS = {
    "motion": ("G0", "G1"),
    "action": ("G4", "G10", "G53", "G92"),
    "plane": ("G17",),
    "units": ("G20", "G21"),
    "frame": ("G54",),
    "distance": ("G90", "G91"),
    "feed": ("G94",),
    "spindle": ("M3", "M4", "M5"),
    "coolant": ("M7", "M8", "M9"),
}
_GROUP_OF = {command: group for group, commands in _GROUPS.items() for command in commands}


class Rejected(Exception):
    """Carries GRBL's error number."""

    def __init__(self, number: int) -> None:
        self.number = number


@dataclass
class Block:
    commands: dict[str, str] = field(default_factory=dict)  # by modal group
    values: dict[str, float] = field(default_factory=dict)


def significant(line: str) -> str:
    """Without comments and spaces, in capitals."""
    text = re.sub(r"\([^)]*\)?|;.*|[\x00- ]", "", line).upper()
    if len(text) > MAX_CHARACTERS:
        raise Rejected(11)
    return text


def words(text: str) -> list[tuple[str, float]]:
    found, index = [], 0
    while index < len(text):
        if not "A" <= text[index] <= "Z":
            raise Rejected(1)
        if not (number := _NUMBER.match(text, index + 1)):
            raise Rejected(2)
        found.append((text[index], float(number[0])))
        index = number.end()
    return found


def parse(text: str, axes: str, *, extended: bool) -> Block:
    """`extended` is grblHAL's dialect."""
    block = Block()
    for letter, value in words(text):
        if letter in "GM":
            if letter == "M" and value > 255 and not extended:
                raise Rejected(23)
            command = f"{letter}{value:g}"
            if command not in _GROUP_OF or (command == "M7" and not extended):
                raise Rejected(20)
            if (group := _GROUP_OF[command]) in block.commands:
                raise Rejected(24 if group == "motion" else 21)
            block.commands[group] = command
        elif letter not in axes + "FLNPS":
            raise Rejected(20)
        elif letter in block.values:
            raise Rejected(25)
        elif value < 0 and letter in "FNPS":
            raise Rejected(4)
        else:
            block.values[letter] = value
    needed = {"G4": {"P"}, "G10": {"L", "P"}}.get(block.commands.get("action", ""), set())
    if needed - block.values.keys():
        raise Rejected(28)
    if block.values.keys() & {"L", "P"} - needed:
        raise Rejected(36)
    return block
