"""Failures of the disk or the database, as errors that say what to do."""

import errno
import sqlite3

from sqlalchemy.exc import DBAPIError, OperationalError

from clickodds.errors import DiskFull, Unavailable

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
    if isinstance(error, OperationalError):
        return Unavailable("The database cannot be reached or written just now. Try again shortly.")
    return None
