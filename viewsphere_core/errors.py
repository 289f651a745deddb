"""The root of the errors that a user can mend. Every message names the cause and the remedy."""


class ViewsphereError(Exception):
    """The command line prints these as one message, without a traceback."""
