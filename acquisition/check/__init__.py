"""Tries a rig's devices, and says which setting mends what is wrong."""

from acquisition.check.connections import check_connections, list_devices
from acquisition.check.findings import Finding
from acquisition.check.trial import check_rig

__all__ = ["Finding", "check_connections", "check_rig", "list_devices"]
