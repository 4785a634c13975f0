"""How a listening log is read. Each field is also a flag, a SKIPWISE_* variable and a key of the TOML file."""

from typing import Annotated

from msgspec import Meta, Struct

from .wire import MAX_NAME


class Reading(Struct, frozen=True, forbid_unknown_fields=True):
    """How the log is read."""

    profiles: Annotated[str, Meta(description="a file of listeners' profiles, such as userid-profile.tsv")] = ""
    lengths: Annotated[str, Meta(description="a file of true track lengths")] = ""
    columns: Annotated[str, Meta(description="which column is which, as in listener=uid,at=started")] = ""
    listener_name: Annotated[
        str, Meta(min_length=1, max_length=MAX_NAME, description="the listener of a history that names none")
    ] = "me"
    time_format: Annotated[str, Meta(description="the strftime pattern of times that are ambiguous without one")] = ""
    timezone: Annotated[str, Meta(description="the zone of times that state none")] = "UTC"
    encoding: Annotated[str, Meta(description="the encoding of text files")] = "utf-8"
    catalogue: Annotated[str, Meta(description="a library or a table of tracks, or of artists' tags")] = ""
    catalogue_columns: Annotated[str, Meta(description="as --columns, for the catalogue")] = ""
    mapping: Annotated[str, Meta(description="a TOML file that says how a service's own records become events")] = ""
