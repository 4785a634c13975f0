"""Finds the artist and the title of a music video, whose channel is seldom named just as the artist is."""

import re

import polars as pl

from .columns import plain

_CHANNEL_ENDING = re.compile(r"\s*(VEVO|\bOfficial( Channel)?|(?<=[a-z])Official)$")
_NOTE = re.compile(
    r"(?i)\s*[(\[](official\b[^)\]]*|(music |lyrics? )?video|v[ií]deo oficial"
    r"|lyrics?|audio|visuali[sz]er|hd|hq|4k)[)\]]"
)
_DASH = re.compile(r"\s[-–—]\s")


def video_names(channels: pl.Series, titles: pl.Series, own: pl.Series) -> tuple[pl.Series, pl.Series]:
    """`own` marks the rows from channels that YouTube makes for an artist, whose names are right as they are."""
    pairs = [
        (channel, title) if right or not (channel and title) else _names(channel, title)
        for channel, title, right in zip(channels, titles, own, strict=True)
    ]
    artists, titles = pl.DataFrame(pairs, {"artist": pl.String, "title": pl.String}, orient="row")
    # "HarbourMice" is spelt as the file spells it elsewhere, or else parted at its capitals.
    joined = ~own & channels.str.ends_with("VEVO") & (artists == channels.str.strip_suffix("VEVO"))
    spellings = {plain(name): name for name in artists.filter(~joined).drop_nulls().unique().sort()}
    respelt = {
        name: spellings.get(plain(name)) or re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
        for name in artists.filter(joined).unique()
    }
    return artists.replace(respelt), titles


def _names(channel: str, title: str) -> tuple[str, str]:
    owner, bare = _CHANNEL_ENDING.sub("", channel) or channel, _NOTE.sub("", title).strip() or title
    before, *after = _DASH.split(bare, maxsplit=1)
    by_owner = bool(plain(before)) and (
        plain(before).startswith(plain(owner)) or plain(owner).startswith(plain(before))
    )
    if after and (by_owner or channel.endswith("VEVO") or bare != title):
        return before, after[0]
    return owner, bare
