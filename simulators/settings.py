"""The `world` section of a rig file."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Level = Annotated[int, Field(ge=0, le=255)]
Side = Annotated[int, Field(ge=32, le=8192)]
Scenery = Literal["cloth", "desk", "room"]


class WorldSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    object: str | None = None  # a built-in object or a mesh file; without one the table is empty
    size: Side | tuple[Side, Side] = 256  # pixels: the side of a square picture, or width and height
    lamps: tuple[str, ...] = Field(default=("left", "right"), min_length=1, max_length=16)
    noise: float = Field(default=2.0, ge=0, le=64)  # the sensor's standard deviation, in grey levels
    backdrop: Level | tuple[Level, Level, Level] | Scenery = 10  # a grey level; red, green and blue; or a name
    table: bool | Literal["wood"] = True  # whether the table's disc shows; the grain of wood turns with it
    shadow: bool | Literal["hard"] = True
    hand: bool = False  # at the table's rim, in two pictures of three
    pivot_offset_mm: tuple[float, float] = (0.0, 0.0)  # right of and below the camera's axis
    realtime: bool = False
    seed: int = Field(default=0, ge=0)

    @property
    def width_and_height(self) -> tuple[int, int]:
        return (self.size, self.size) if isinstance(self.size, int) else self.size
