"""What to say of an axis that does not turn as far, or the way, that it is told to."""

from acquisition.check.findings import Finding
from drivers.settings import HAND, AxisSettings


def reversed_axis(part: str, settings: AxisSettings) -> Finding:
    if settings.controller == HAND:
        way = "the object turns anticlockwise, seen from above" if part == "table" else "the camera rises"
        return Finding("problem", part, f"It was turned the wrong way. Number its dial so that angles grow as {way}.")
    return Finding(
        "problem", part, f"It turns the wrong way. Set {part}.units_per_turn: {-settings.units_per_turn:.8g}."
    )


def wrong_ratio(part: str, settings: AxisSettings, ratio: float, *, rough: bool = False) -> Finding:
    """`ratio` is the degrees turned for each one asked."""
    turned = f"It turns {'roughly ' * rough}{abs(ratio) * 360:.{0 if rough else 1}f}° for 360° asked"
    turned += ", and the wrong way." if ratio < 0 else "."
    if settings.controller == HAND:
        return Finding("problem", part, f"{turned} Check its dial.")
    units = f"{settings.units_per_turn / ratio:.{3 if rough else 5}g}"
    return Finding("problem", part, f"{turned} Set {part}.units_per_turn: {float(units):.10g}, then check again.")
