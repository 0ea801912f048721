"""The application, for an ASGI server to import. Nothing is opened until it starts."""

from clickodds.api.application import Application
from clickodds.settings import Settings

app = Application(Settings())
