"""The page of `driftmine explore`: static files, and a few questions that they may ask."""

from driftmine.core.errors import needs_extra

with needs_extra("web"):
    from driftmine.web.app import application
    from driftmine.web.server import Server

from driftmine.web.explorer import Explorer

__all__ = ["Explorer", "Server", "application"]
