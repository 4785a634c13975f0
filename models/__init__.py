"""The mathematics and the per-listener state. Nothing here knows of Kafka, Faust or clocks."""
