"""The online learner, merging and smoothing, and the batch run."""
