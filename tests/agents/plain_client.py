"""A player that knows only the wire formats: python plain_client.py BROKERS PREFIX"""

import json
import sys

from kafka import KafkaConsumer, KafkaProducer

brokers, prefix = sys.argv[1:]
producer = KafkaProducer(bootstrap_servers=brokers)


def send(topic, key, value):
    producer.send(prefix + topic, key=key.encode(), value=json.dumps(value).encode()).get(30)


for n in range(15):
    send("tracks", f"t-{n}", {"track": f"t-{n}", "artist": "Low", "class": "catalogue", "priority": False})
send("listeners", "ana", {"listener": "ana", "gender": "f", "age": 31, "joined": "2006-08-13T00:00:00Z"})
for n, kind in enumerate(["play", "like", "skip", "touch", "stop"]):
    event = {"id": f"e-{n}", "listener": "ana", "track": f"t-{n}", "type": kind, "at": f"2009-05-04T23:0{n}:57Z"}
    send("events", "ana", event | {"mood": "unknown fields are ignored"})

for record in KafkaConsumer(prefix + "recommendations", bootstrap_servers=brokers, auto_offset_reset="earliest"):
    if record.key == b"ana":
        print(record.value.decode())
        if json.loads(record.value)["after"] == "e-4":
            break
