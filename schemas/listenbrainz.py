"""The bodies of ListenBrainz's API, as far as Skipwise serves it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

MAX_LISTENS = 1000
MAX_SUBMISSION_BYTES = 10_240 * MAX_LISTENS  # both as at ListenBrainz

_Words = Annotated[str, Meta(pattern=r"\S")]


class TrackMetadata(Struct):
    """Clients fill `additional_info` as they please, so what cannot be read there is passed over."""

    artist_name: _Words
    track_name: _Words
    release_name: str | None = None
    additional_info: dict[str, Any] | None = None


class Listen(Struct):
    """`listened_at` is in Unix seconds, and should be when the track began."""

    track_metadata: TrackMetadata
    listened_at: Annotated[float, Meta(ge=0, lt=2**32)] | None = None


class Submission(Struct):
    """`playing_now` and `single` have one listen."""

    listen_type: Literal["playing_now", "single", "import"]
    payload: Annotated[list[Listen], Meta(min_length=1, max_length=MAX_LISTENS)]

    def __post_init__(self) -> None:
        if self.listen_type != "import" and len(self.payload) > 1:
            raise ValueError(f"`{self.listen_type}` takes one listen: send several as an `import`")
        if self.listen_type != "playing_now" and any(listen.listened_at is None for listen in self.payload):
            raise ValueError("every listen needs its `listened_at`")


class Feedback(Struct):
    """A score of 1 is a like, -1 a dislike, and 0 takes either back."""

    score: Literal[1, 0, -1]
    recording_mbid: str | None = None
    recording_msid: str | None = None

    def __post_init__(self) -> None:
        if not (self.recording_mbid or self.recording_msid):
            raise ValueError("give a `recording_mbid` or a `recording_msid`")


class Submitted(Struct, omit_defaults=True):
    """`recording_msid` comes if `return_msid` asks for it, and names the track in later feedback."""

    status: Literal["ok"]
    recording_msid: str | None = None


class Validity(Struct, omit_defaults=True):
    """Whether a token is valid, and whose it is."""

    code: int
    message: str
    valid: bool
    user_name: str | None = None


class ScrobbleProblem(Struct):
    """Why a request under /1/ failed. `code` repeats the status."""

    code: int
    error: str
