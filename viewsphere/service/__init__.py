"""Poses over HTTP, for a robot's program: of a posted picture, or of one that the service takes on request."""

from viewsphere.service.server import open_service

__all__ = ["open_service"]
