"""The run folder: what it holds, and which job it belongs to."""
