"""Reading, filtering and splitting interactions."""
