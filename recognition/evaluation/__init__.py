"""Answers compared with the truth: rates, confusions and pose errors, as a table, as JSON and as a page."""

from viewsphere_core.errors import ViewsphereError


class EvaluationError(ViewsphereError):
    """Tests or answers cannot be used."""
