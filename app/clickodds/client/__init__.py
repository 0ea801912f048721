"""A Python client of the service. Importing it loads no NumPy."""

from clickodds.client.clients import AsyncClient, Client
from clickodds.client.exchange import JobFailed, ServiceError

__all__ = ["AsyncClient", "Client", "JobFailed", "ServiceError"]
