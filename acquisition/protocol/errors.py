"""Failures between a client and a served rig."""

from viewsphere_core.errors import ViewsphereError


class ProtocolError(ViewsphereError):
    """An address, a key or a message cannot be used."""


class RigBusy(ViewsphereError):
    """Someone else is driving the rig."""


class RigLost(ViewsphereError):
    """The rig cannot be reached, or has given this client up."""
