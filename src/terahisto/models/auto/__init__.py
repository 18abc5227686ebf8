"""`auto`: physics that is always true, and everything else learned from the user's data."""

from .family import Auto

__all__ = ["Auto"]
