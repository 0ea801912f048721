import os
import secrets
from contextlib import suppress
from tempfile import NamedTemporaryFile

from clickodds.errors import Unavailable
from clickodds.settings import Settings
from clickodds.store import disk


def admin_token(settings: Settings) -> str:
    """The one set, or else the one in the state folder, which is made on first use."""
    if settings.token:
        return settings.token
    path = disk.folder(settings.home) / "token"
    if not path.exists():
        # Linking publishes it whole, with mode 0600, and only one of several racing processes can.
        with NamedTemporaryFile("w", dir=path.parent) as file, suppress(FileExistsError):
            file.write(secrets.token_hex(24))
            file.flush()
            os.fsync(file.fileno())
            os.link(file.name, path)
    if not (token := path.read_text().strip()):
        raise Unavailable(f"The token file {path} is empty. Delete it, and a new token will be made.")
    return token
