"""What travels on topics, and the settings."""
