"""What travels on the wire: a versioned JSON header, and for a picture one more frame with its pixels."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from acquisition.protocol.errors import ProtocolError, RigBusy, RigLost
from acquisition.store import Symmetry
from drivers.errors import DeviceError, DeviceTimeout, MoveRefused, PositionLost, Stopped
from viewsphere_core.camera import Calibration
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Frame

VERSION = 1
LARGEST_REQUEST = 4096  # bytes
LARGEST_REPLY = 1 << 29  # bytes: 178 megapixels
HEARTBEAT_S = 0.25
LEASE_S = 5.0

ERRORS = {
    kind.__name__: kind
    for kind in (ProtocolError, RigBusy, RigLost, MoveRefused, Stopped, PositionLost, DeviceTimeout, DeviceError)
}

Name = Annotated[str, Field(max_length=255)]
Angle = Annotated[float, Field(ge=-3600, le=3600)]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)


class Plain(_Strict):
    op: Literal["ping", "describe", "status", "claim", "release", "stop", "home"]


class Preview(_Strict):
    op: Literal["preview"] = "preview"
    max_side: Annotated[int, Field(ge=16, le=1 << 16)] | None = None


class Move(_Strict):
    op: Literal["move"] = "move"
    azimuth: Angle | None = None
    elevation: Angle | None = None


class Light(_Strict):
    op: Literal["light"] = "light"
    illumination: Name | None


class Photograph(_Strict):
    op: Literal["photograph"] = "photograph"
    azimuth: Angle
    elevation: Angle
    illumination: Name


class Place(_Strict):
    op: Literal["place"] = "place"
    object: Name | None


Command = Plain | Preview | Move | Light | Photograph | Place


class Request(_Strict):
    version: int = VERSION
    id: Annotated[int, Field(ge=0, lt=1 << 53)]
    seen: float | None = None  # `clock` of the newest reply the client has, which proves the request's age
    command: Annotated[Command, Field(discriminator="op")]


class _Answer(BaseModel):
    """Unknown fields are passed over, so that a later server may add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class _Envelope(_Answer):
    version: int
    id: int = 0


class Failure(_Answer):
    kind: str
    message: str

    @classmethod
    def of(cls, error: ViewsphereError) -> "Failure":
        kind = next((name for name, known in ERRORS.items() if isinstance(error, known)), DeviceError.__name__)
        return cls(kind=kind, message=str(error))

    def error(self) -> ViewsphereError:
        return ERRORS.get(self.kind, ProtocolError)(self.message)


class Picture(_Answer):
    """Describes the next frame: height x width x 3 bytes, blue first."""

    width: Annotated[int, Field(gt=0)]
    height: Annotated[int, Field(gt=0)]
    time: float
    settings: dict[str, float | str]

    @classmethod
    def of(cls, frame: Frame) -> "Picture":
        height, width = frame.image.shape[:2]
        settings = {  # JSON has no NaN, which some cameras report for what they lack
            name: value if isinstance(value, str) or np.isfinite(value) else str(value)
            for name, value in frame.settings.items()
        }
        return cls(width=width, height=height, time=frame.time, settings=settings)

    def frame(self, parts: Sequence[Any]) -> Frame:
        if len(parts) != 1 or len(parts[0]) != self.height * self.width * 3:
            raise ProtocolError("The rig sent a picture of another size than it stated. Restart `rig serve`.")
        return Frame(np.frombuffer(parts[0], np.uint8).reshape(self.height, self.width, 3), self.time, self.settings)


class AxisInfo(_Answer):
    limits: tuple[float, float] | None
    travel: Annotated[list[tuple[float, float]], Field(min_length=1)]  # signed degrees, and the seconds they take

    def travel_time(self, degrees: float) -> float:
        moves, seconds = np.transpose(self.travel)
        return float(np.interp(degrees, moves, seconds))


class RigInfo(_Answer):
    table: AxisInfo
    arm: AxisInfo | None
    fixed_elevation: float  # the camera's, when there is no arm
    illuminations: tuple[str, ...]
    settle_s: float
    exposure_s: float
    by_hand: bool
    simulated: bool
    calibration: Calibration | None


class RigStatus(_Answer):
    """Where the axes were last proven to be; None while one moves or is in doubt."""

    azimuth: float | None
    elevation: float | None
    illumination: str | None
    symmetry: Symmetry | None = None  # of the object that a simulated rig has placed


class Reply(_Answer):
    version: int = VERSION
    id: int  # the request's, or 0 if it had none that could be read
    clock: float
    lease_s: float
    error: Failure | None = None
    info: RigInfo | None = None
    status: RigStatus | None = None
    picture: Picture | None = None


def request_id(header: bytes) -> int:
    """The id to answer under, even if the rest of the request is refused."""
    try:
        return _Envelope.model_validate_json(header[:LARGEST_REQUEST]).id
    except ValidationError:
        return 0


def parse_request(parts: Sequence[bytes]) -> Request:
    if len(parts) != 1 or len(parts[0]) > LARGEST_REQUEST:
        raise ProtocolError(f"A request must be one frame of at most {LARGEST_REQUEST} bytes. Send a shorter one.")
    try:
        _require_version(parts[0])
        return Request.model_validate_json(parts[0])
    except ValidationError as error:
        raise malformed("request", error) from None


def parse_reply(header: bytes) -> Reply:
    try:
        _require_version(header)
        return Reply.model_validate_json(header)
    except ValidationError as error:
        raise malformed("reply", error) from None


def malformed(what: str, error: ValidationError) -> ProtocolError:
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"])) or "header"
    return ProtocolError(f"The {what} is malformed ({where[:80]}: {first['msg'][:200]}). See docs/protocol.md.")


def _require_version(header: bytes) -> None:
    version = _Envelope.model_validate_json(header).version
    if version != VERSION:
        raise ProtocolError(
            f"One side speaks version {version} of the rig protocol and the other {VERSION}. "
            "Install the same release of viewsphere on both machines."
        )
