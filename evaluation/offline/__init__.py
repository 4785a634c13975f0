"""Predict, then learn, over a log: baselines, measures and estimates."""
