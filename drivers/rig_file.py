"""A whole rig file, and the checks that span its sections."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from drivers import registry
from drivers.settings import (
    HAND,
    ArmSettings,
    AxisSettings,
    CameraSettings,
    ControllerSettings,
    LampSettings,
    Name,
    Section,
    TableSettings,
)

VERSION = 1


def _controller(section: Any) -> Any:
    if not isinstance(section, dict):
        return section
    return registry.controller_settings(section.get("driver")).model_validate(section)


def _camera(section: Any) -> Any:
    if not isinstance(section, dict):
        return section
    return registry.camera_settings(section.get("driver")).model_validate(section)


class RigFile(Section):
    version: int = VERSION
    controllers: dict[Name, Annotated[SerializeAsAny[ControllerSettings], BeforeValidator(_controller)]] = Field(
        default_factory=dict
    )
    table: TableSettings
    arm: ArmSettings | None = None
    lamps: LampSettings | None = None
    camera: Annotated[SerializeAsAny[CameraSettings], BeforeValidator(_camera)]
    settle: float = Field(default=0.3, ge=0, le=600)  # seconds from arrival until the picture is still
    elevation: float | None = Field(default=None, ge=-90, le=90)  # the camera's, when there is no arm

    @property
    def axes(self) -> dict[str, AxisSettings]:
        return {"table": self.table} | ({"arm": self.arm} if self.arm else {})

    @model_validator(mode="before")
    @classmethod
    def _known_version(cls, content: Any) -> Any:
        if isinstance(content, dict) and str(content.get("version", VERSION)) not in (f"{VERSION}", f"{VERSION}.0"):
            raise ValueError(
                f"version is {content['version']!r:.20}, but this release reads version {VERSION}; upgrade viewsphere"
            )
        return content

    @model_validator(mode="after")
    def _wired(self) -> Self:
        if HAND in self.controllers:
            raise ValueError(f"controllers.{HAND}: that name is kept for axes turned by hand; choose another")
        users = {part: axis.controller for part, axis in self.axes.items() if axis.controller != HAND}
        users |= {"lamps": self.lamps.controller} if self.lamps else {}
        for part, name in users.items():
            if name not in self.controllers:
                choices = [*self.controllers, *([] if part == "lamps" else [HAND])]
                raise ValueError(
                    f"{part}.controller is {name!r}, which is not under `controllers`; "
                    + (f"choose from {', '.join(choices)}" if choices else "add it there")
                )
        ports = [port for each in self.controllers.values() if (port := getattr(each, "port", None))]
        if len(set(ports)) < len(ports):
            raise ValueError(
                "two `controllers` have the same port; list it once, and name it in each part that it drives"
            )
        shared = self.arm and self.arm.controller == self.table.controller != HAND
        if self.arm and shared and self.arm.axis.upper() == self.table.axis.upper():
            raise ValueError(f"arm.axis is {self.arm.axis!r}, which is the table's too; give each its own")
        if self.arm is None and self.elevation is None:
            raise ValueError("elevation is missing; without an arm, give the camera's angle above level in degrees")
        if self.arm is not None and self.elevation is not None:
            raise ValueError("elevation is only for a rig without an arm; remove it")
        return self
