"""One JSON object for each line of the log. A record's `extra` fields become keys.

No line holds a value from a request or a file, or a token. An exception's message might, so only its type
and its frames are logged.
"""

import logging
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": record.process,
            "message": record.getMessage().strip(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if record.exc_info and (error := record.exc_info[1]):
            frames = "".join(traceback.format_tb(error.__traceback__))
            line["exception"] = f"Traceback (most recent call last):\n{frames}{type(error).__name__}"
        return orjson.dumps(line, default=str).decode()


UVICORN: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonFormatter}},
    "handlers": {"json": {"class": "logging.StreamHandler", "formatter": "json"}},
    "loggers": {"uvicorn": {"handlers": ["json"], "level": "INFO", "propagate": False}},
}


def configure() -> None:
    """Unless the operator has given the `clickodds` logger a handler."""
    logger = logging.getLogger("clickodds")
    if not logger.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(JsonFormatter())
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
