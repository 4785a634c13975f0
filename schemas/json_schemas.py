"""JSON Schemas of the public topics. `python -m skipwise.schemas.json_schemas docs/schemas` writes them."""

import json
import sys
from pathlib import Path

import msgspec

from .wire import DeadLetter, Event, Listener, Recommendation, Track

TOPICS = {
    "events": Event,
    "recommendations": Recommendation,
    "tracks": Track,
    "listeners": Listener,
    "dead-letters": DeadLetter,
}


def json_schemas() -> dict[str, str]:
    """The text of each schema, by file name."""
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{topic}.json": json.dumps(header | msgspec.json.schema(record), indent=2) + "\n"
        for topic, record in TOPICS.items()
    }


if __name__ == "__main__":
    for name, text in json_schemas().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
