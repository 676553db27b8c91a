"""Users' files as data sets of the pipeline."""
