"""Reading a user's own files and frames. See docs/input-files.md."""

from graphcf.data.read.api import read_ids, read_items, read_log, read_names

__all__ = ["read_ids", "read_items", "read_log", "read_names"]
