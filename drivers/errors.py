"""What can go wrong with a rig file or a device."""

from viewsphere_core.errors import ViewsphereError


class RigFileError(ViewsphereError):
    """A rig file cannot be used; the message names the key."""


class DeviceError(ViewsphereError):
    """A device refused a command or failed."""


class DeviceTimeout(DeviceError):
    """A device did not answer, or did not arrive, in time."""


class PositionLost(DeviceError):
    """An axis may not be where it says, so no view may be labelled until it is homed again."""


class MoveRefused(DeviceError):
    """A command was refused before anything moved, so the position is still good."""


class Stopped(DeviceError):
    """A move was cut short on request."""


class WrongBaudRate(DeviceError):
    """A port sends only noise."""


class UnknownFirmware(DeviceError):
    """A port answers, but not as the rig file's driver expects."""


class FrozenPicture(DeviceError):
    """A camera repeats one picture: it has hung, or it sees only black or only white."""
