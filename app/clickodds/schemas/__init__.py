"""Pydantic models of everything that crosses the edge: requests, replies and manifests."""
