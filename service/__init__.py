"""The HTTP service: routes, keys, metrics and the web page, around the Python API."""

from colike.service.app import application
from colike.service.server import keep_fitted, serve

__all__ = ["application", "keep_fitted", "serve"]
