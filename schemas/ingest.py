"""The settings of `ingest`, beside its mapping."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class Ingesting(Struct, frozen=True, forbid_unknown_fields=True):
    """How it behaves in its group, and logs in to the schema registry."""

    session_timeout: Annotated[
        float, Meta(ge=1, le=300, description="seconds of silence after which its partitions move")
    ] = 8.0
    log_format: Annotated[Literal["text", "json"], Meta(description="how log lines are written")] = "text"
    registry_username: Annotated[
        str, Meta(description="the password comes from SKIPWISE_REGISTRY_PASSWORD or --config")
    ] = ""
    registry_password: Annotated[str, Meta(description="the password", extra={"secret": True})] = ""
    registry_ca: Annotated[str, Meta(description="PEM file of the authority to trust, instead of the system's")] = ""
