"""Turns the files that people have into records, and records into a dump. It knows nothing of servers."""

from colike.loader.dumps import dump
from colike.loader.load import Load, read
from colike.loader.report import Report, Scale, Skip
from colike.loader.sources import Source

__all__ = ["Load", "Report", "Scale", "Skip", "Source", "dump", "read"]
