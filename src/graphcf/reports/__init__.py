"""Tables and figures that compare finished runs."""

from graphcf.reports.comparison import compare

__all__ = ["compare"]
