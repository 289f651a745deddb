"""The `world` section of a rig file."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Level = Annotated[int, Field(ge=0, le=255)]
Side = Annotated[int, Field(ge=32, le=8192)]


class WorldSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    object: str | None = None  # a built-in object or a mesh file; without one the table is empty
    size: Side | tuple[Side, Side] = 256  # pixels: the side of a square picture, or width and height
    lamps: tuple[str, ...] = Field(default=("left", "right"), min_length=1, max_length=16)
    noise: float = Field(default=2.0, ge=0, le=64)  # the sensor's standard deviation, in grey levels
    backdrop: Level | tuple[Level, Level, Level] = 10  # a grey level, or red, green and blue
    table: bool = True  # whether the table's disc shows
    shadow: bool = True
    pivot_offset_mm: tuple[float, float] = (0.0, 0.0)  # right of and below the camera's axis
    realtime: bool = False
    seed: int = Field(default=0, ge=0)

    @property
    def width_and_height(self) -> tuple[int, int]:
        return (self.size, self.size) if isinstance(self.size, int) else self.size

    @property
    def backdrop_bgr(self) -> tuple[int, int, int]:
        return (self.backdrop,) * 3 if isinstance(self.backdrop, int) else self.backdrop[::-1]
