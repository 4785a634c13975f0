"""The histogram of latencies."""

import numpy as np

_FORMAT_2_MS = np.array([2, 5, 10, 15, 20, 30, 50, 75, 100, 150, 250, 500, 1e3, 2500, 5e3, 1e4, 3e4, 6e4, 3e5, 36e5])
# Upper bounds of buckets, in milliseconds; one more bucket takes the rest. Prometheus is shown the first set.
SCRAPED_MS = np.union1d(_FORMAT_2_MS, [2e4, 45e3, 9e4, 12e4, 18e4, 45e4, 6e5, 9e5, 12e5, 18e5])
LATENCY_MS = np.union1d(SCRAPED_MS, np.ceil(1.1 ** np.arange(228)))  # each a tenth wider than the last, up to 29 days


def quantile(histograms: np.ndarray, share: float) -> np.ndarray:
    """Of each row, interpolated inside its bucket as Prometheus does."""
    edges = np.array([0, *LATENCY_MS, LATENCY_MS[-1]])
    rows, up_to = np.arange(len(histograms)), histograms.cumsum(axis=1)
    rank = share * up_to[:, -1]
    bucket = (up_to >= rank[:, None]).argmax(axis=1)
    inside = np.where(rank > 0, histograms[rows, bucket], np.nan)
    return edges[bucket + 1] - np.diff(edges)[bucket] * (up_to[rows, bucket] - rank) / inside


def refined(counts: np.ndarray) -> np.ndarray:
    """A histogram of stored format 2 or earlier, with each of its buckets spread over those of today."""
    up_to = np.interp(np.log(LATENCY_MS), np.log(_FORMAT_2_MS), counts.cumsum()[:-1]).round()
    return np.diff([0, *up_to, counts.sum()]).astype(np.int64)
