"""Each listener's history and profile, and how they are cached and stored."""
