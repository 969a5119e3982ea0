"""Fast graph collaborative filtering."""
