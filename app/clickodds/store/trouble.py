"""Failures of the disk, the database or the storage, as errors that say what to do."""

import errno
import logging
import sqlite3

from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError

from clickodds.errors import DiskFull, Outage, Unavailable

KINDS = (OSError, DBAPIError)


def trouble(error: BaseException) -> Unavailable | None:
    """None for any other error."""
    if isinstance(error, Unavailable):
        return error
    cause = error.orig if isinstance(error, OperationalError) else error
    # NumPy reports a short write with no error number.
    short = isinstance(cause, OSError) and (
        cause.errno in (errno.ENOSPC, errno.EDQUOT) or "written" in str(cause)
    )
    if short or getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        return DiskFull("The disk of the state folder is full. Free some space, and send it again.")
    if isinstance(error, OSError):
        return Unavailable(f"The state folder could not be read or written: {error.strerror or error}.")
    dropped = isinstance(error, DBAPIError) and error.connection_invalidated
    if dropped or isinstance(error, OperationalError | InterfaceError):
        return Outage("The database cannot be reached or written just now. Try again shortly.")
    return None


def log_failure(message: str, error: BaseException) -> None:
    """With its cause if that is known, and otherwise with its traceback."""
    known = trouble(error)
    logging.getLogger("clickodds").error(
        message, exc_info=None if known else error, extra={"cause": known and str(known)}
    )
