"""The sections of a rig file. A driver adds its own keys by subclassing `ControllerSettings` or `CameraSettings`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, field_validator, model_validator

from drivers.controller import Controller
from drivers.devices import Camera, Clock
from drivers.errors import RigFileError

HAND = "hand"
"""In place of a controller's name: a person turns this axis."""

Name = Annotated[str, StringConstraints(min_length=1, max_length=64, pattern=r"^[^\x00-\x1f\x7f]+$")]
Address = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_/]{1,16}$")]
"""An axis or an output, as its controller names it. It goes into device commands, so it is kept plain."""

AnyCase = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class ControllerSettings(Section):
    """One entry of `controllers`. This class itself is the driver `simulated`."""

    driver: Annotated[str, AnyCase]

    def open(self, clock: Clock) -> Controller:
        """The driver for these settings, not yet connected."""
        raise RigFileError(f"The driver {self.driver!r} needs a `simulation:` section in the rig file. Add one.")


class CameraSettings(Section):
    """The `camera` section. This class itself is the driver `simulated`."""

    driver: Annotated[str, AnyCase]

    @property
    def capture_s(self) -> float:
        """About how long one picture takes, for estimates."""
        return 0.1

    @property
    def meters_on_opening(self) -> bool:
        """Whether the driver locks automatic settings to the light that there is when it opens."""
        return False

    def open(self, clock: Clock) -> Camera:
        raise RigFileError(f"The driver {self.driver!r} needs a `simulation:` section in the rig file. Add one.")


class AxisSettings(Section):
    controller: Name
    axis: Address = "X"
    units_per_turn: float = 360.0  # the controller's units for 360 degrees; negative if it counts the other way
    speed: float = Field(default=60.0, gt=0, le=36_000)  # degrees a second
    limits: tuple[float, float] | None = None
    backlash: float = Field(default=0.0, ge=0, le=20)
    homing: Annotated[Literal["switch", "ask", "none"], AnyCase] = "none"
    home_at: float = Field(default=0.0, ge=-360, le=360)  # the angle at which homing ends

    @field_validator("controller")
    @classmethod
    def _hand_in_any_case(cls, name: str) -> str:
        return HAND if name.lower() == HAND else name

    @field_validator("units_per_turn")
    @classmethod
    def _plausible(cls, units: float) -> float:
        if not 0.1 <= abs(units) <= 1e9:
            raise ValueError("its size must be from 0.1 to 1e9; 360 means that the controller counts in degrees")
        return units

    @field_validator("limits")
    @classmethod
    def _ordered(cls, limits: tuple[float, float] | None) -> tuple[float, float] | None:
        if limits is not None and limits[0] >= limits[1]:
            raise ValueError("write the lower limit first, as in [0, 90]")
        return limits


class TableSettings(AxisSettings):
    backlash: float = Field(default=2.0, ge=0, le=20)


class ArmSettings(AxisSettings):
    """An arm's weight keeps its gears on one flank, so it takes up no backlash unless told to."""

    axis: Address = "Y"
    speed: float = Field(default=20.0, gt=0, le=36_000)
    limits: tuple[float, float]
    homing: Annotated[Literal["switch", "ask"], AnyCase] = "ask"  # unlike a table's, its zero is not arbitrary

    @model_validator(mode="after")
    def _elevations(self) -> Self:
        if self.limits[0] < -90 or self.limits[1] > 90:
            raise ValueError("limits are elevations, from -90 (below) over 0 (level) to 90 (above)")
        return self


def _at_full_level(outputs: Any) -> Any:
    if isinstance(outputs, str):
        outputs = [outputs]
    if isinstance(outputs, list) and all(isinstance(output, str) for output in outputs):
        return dict.fromkeys(outputs, 1.0)
    return outputs


Levels = Annotated[dict[Address, Annotated[float, Field(ge=0, le=1)]], BeforeValidator(_at_full_level)]


class LampSettings(Section):
    controller: Name
    illuminations: dict[Name, Levels] = Field(min_length=1, max_length=64)
    warm_up: float = Field(default=0.0, ge=0, le=60)  # seconds from switching until the light is steady

    @property
    def outputs(self) -> tuple[str, ...]:
        """Every output that is used, in the order of the file."""
        return tuple(dict.fromkeys(output for levels in self.illuminations.values() for output in levels))
