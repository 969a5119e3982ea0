# Only metrics.csv in the run folder. Nothing is uploaded.
{}
