"""Saved models and their recommendations. Nothing here imports torch."""
