"""The version of tilecamp."""

__version__ = "0.1.0"
