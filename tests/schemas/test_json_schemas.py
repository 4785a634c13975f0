import json
from pathlib import Path

import jsonschema
import pytest

from skipwise.schemas.json_schemas import json_schemas

FOLDER = Path(__file__).parents[2] / "docs" / "schemas"
EVENT = {"id": "e-17", "listener": "ana", "track": "t-4", "type": "play", "at": "2009-05-04T23:08:57Z"}


def test_the_published_schemas_are_current():
    published = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.iterdir()}
    assert published == json_schemas(), "run: uv run python -m skipwise.schemas.json_schemas docs/schemas"


@pytest.mark.parametrize(
    ("topic", "good", "change"),
    [
        ("events", EVENT | {"unknown": 1}, {"type": "pause"}),
        ("events", EVENT, {"listener": ""}),
        ("tracks", {"track": "t-9", "class": "catalogue"}, {"class": 3}),
        ("listeners", {"listener": "ana", "age": 31}, {"age": -1}),
        (
            "recommendations",
            {"id": "r", "listener": "ana", "after": "e", "policy": "ndb", "model": 1, "attention": 0.8, "tracks": []},
            {"tracks": [{"track": "t-9"}]},
        ),
        (
            "dead-letters",
            {"topic": "t", "partition": 0, "offset": 3, "cause": "not JSON", "key": None, "value": "e30="},
            {"offset": "3"},
        ),
    ],
)
def test_a_schema_tells_good_records_from_bad(topic, good, change):
    schema = json.loads(json_schemas()[f"{topic}.json"])
    jsonschema.validate(good, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(good | change, schema)
