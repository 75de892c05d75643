"""Levels, and Python's logging."""
import enum
import logging

from ._tracing import event


class Level(enum.IntEnum):
    """The severities of syslog, for event() and span()."""

    EMERGENCY = 0
    ALERT = 1
    CRITICAL = 2
    ERROR = 3
    WARNING = 4
    NOTICE = 5
    INFO = 6
    DEBUG = 7


LEVELS = [(logging.CRITICAL, Level.CRITICAL), (logging.ERROR, Level.ERROR),
          (logging.WARNING, Level.WARNING), (logging.INFO, Level.INFO)]


class Message:
    """It is formatted only if it is recorded."""

    __slots__ = ("handler", "record")

    def __init__(self, handler: logging.Handler, record: logging.LogRecord) -> None:
        self.handler, self.record = handler, record

    def __str__(self) -> str:
        return self.handler.format(self.record)


class Handler(logging.Handler):
    """Records each log as the event log:LOGGER, with its text, file, line and function."""

    def emit(self, record: logging.LogRecord) -> None:
        level = next((own for least, own in LEVELS if record.levelno >= least), Level.DEBUG)
        try:
            event(f"log:{record.name}", level, text=Message(self, record), file=record.pathname,
                  line=record.lineno, function=record.funcName)
        except Exception:
            self.handleError(record)
