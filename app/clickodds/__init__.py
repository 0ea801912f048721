"""A click-probability service built on logistic regression."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "AsyncClient",
    "ClickoddsError",
    "Client",
    "JobFailed",
    "LocalModel",
    "ServiceError",
    "from_sklearn",
    "load",
]

if TYPE_CHECKING:
    from clickodds.client import AsyncClient, Client, JobFailed, ServiceError
    from clickodds.errors import ClickoddsError
    from clickodds.local.conversion import from_sklearn
    from clickodds.local.model import LocalModel, load
else:
    _HOMES = {
        "ClickoddsError": "errors",
        "from_sklearn": "local.conversion",
        "LocalModel": "local.model",
        "load": "local.model",
    }

    def __getattr__(name: str) -> object:
        """Each is imported on first use, so that the client needs no NumPy."""
        if name not in __all__:
            raise AttributeError(f"module 'clickodds' has no attribute {name!r}")
        return getattr(import_module(f"clickodds.{_HOMES.get(name, 'client')}"), name)
