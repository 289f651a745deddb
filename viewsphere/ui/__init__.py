"""The lab's web page: a thin layer over the same functions as the commands."""

from viewsphere.ui.server import Page, open_page

__all__ = ["Page", "open_page"]
