"""Answers compared with the truth: rates, confusions and pose errors, as a table, as JSON and as a page."""

from acquisition.store import ViewsphereError


class EvaluationError(ViewsphereError):
    """Tests or answers cannot be used."""
