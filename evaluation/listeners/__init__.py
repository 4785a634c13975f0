"""Seeded simulated listeners, whose tastes and attention are known."""

from .attention import ATTENTION_MODELS
from .audience import Audience, Play
from .world import World

__all__ = ["ATTENTION_MODELS", "Audience", "Play", "World"]
