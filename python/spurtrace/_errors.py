"""What goes wrong, and what is merely missing."""
import sys
import warnings
from types import FrameType


class Error(Exception):
    """A trace could not be read. The message is that of the command."""

    __module__ = "spurtrace"


class UsageError(Error, ValueError):
    """An option, an expression or a column is wrong."""

    __module__ = "spurtrace"


class TraceWarning(UserWarning):
    """Something is odd about a trace or a question, such as a name that no event has."""

    __module__ = "spurtrace"


class LossWarning(TraceWarning):
    """Events are missing, as when the tracer had to drop some."""

    __module__ = "spurtrace"


class DamageWarning(TraceWarning):
    """Part of a trace could not be read. The rest was."""

    __module__ = "spurtrace"


def warn(category: str, message: str) -> None:
    """Blames the line that called this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, globals()[category], level)
