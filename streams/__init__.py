"""Kafka: topics, the embedded broker, replay, tail and lag."""
