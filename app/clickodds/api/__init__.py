"""HTTP. Only this package knows FastAPI and status codes."""
