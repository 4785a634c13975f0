# /// script
# dependencies = ["quixstreams==3.28.1"]
# ///
"""Quix Streams with one stateful step and no model: it counts each listener's events, and sends one fixed reply.

It has an environment of its own, since it needs an older confluent-kafka than the tests do.
Started by pipeline.py as: python pipeline_quix.py BROKERS EVENTS RECOMMENDATIONS DATA_DIR REPLY_JSON
"""

import json
import sys
from typing import Any

from quixstreams import Application, State

brokers, events, recommendations, data_dir, reply = sys.argv[1:]
fixed = json.loads(reply)


def answer(event: dict[str, Any], state: State) -> dict[str, Any]:
    state.set("events", state.get("events", 0) + 1)
    return fixed | {"id": event["id"], "listener": event["listener"], "after": event["id"]}


app = Application(brokers, consumer_group=events, auto_offset_reset="earliest", state_dir=data_dir)
app.dataframe(app.topic(events)).apply(answer, stateful=True).to_topic(app.topic(recommendations))
app.run()
