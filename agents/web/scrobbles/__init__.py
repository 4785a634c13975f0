"""ListenBrainz's API, through which any scrobbler can feed Skipwise."""
