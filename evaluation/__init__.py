"""Quality on logs and in simulators."""
