"""The records of the internal topics and the values of the tables: one version byte, then MessagePack."""

import math
from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct, field

from .errors import UnknownFormat
from .wire import Track

FORMAT_VERSION = 3
_RENAMED = {"run": "streak", "seat": "column"}  # fields of rows, as format 1 named them
_EARLIER: dict[tuple[str, ...] | None, np.dtype] = {}  # by the fields that rows may once have had, their form today
_LEAST_FIELDS = 6  # of any such row in format 1

T = TypeVar("T")
Arrays = dict[str, np.ndarray]


def _no_rows() -> np.ndarray:
    return np.zeros(0)


class Positives(Struct, tag="positives"):
    """Relevance to attention: finished plays with their predicted relevance, and the actions between them."""

    partition: int
    rows: np.ndarray
    tracks: list[Track]  # those of the rows that the latest model does not hold yet
    baskets: np.ndarray = field(default_factory=_no_rows)  # of artists, from which their likeness is learnt
    arms: dict[int, str] = {}  # by offset, the events that count for no policy of ours: see metrics/arms.py


class Rewards(Struct, tag="rewards"):
    """Attention to relevance: the attention and the weight of each action."""

    partition: int
    rows: np.ndarray


class CountDeltas(Struct, tag="tally"):
    """Attention to batch: deltas of the track counts, and the tracks and baskets to train on."""

    partition: int
    rows: np.ndarray
    tracks: list[Track]
    sessions: np.ndarray
    baskets: np.ndarray = field(default_factory=_no_rows)


class Snapshot(Struct, tag="snapshot"):
    """Relevance to batch: one partition's parameters, with a sample of the examples behind them."""

    partition: int
    policy: str
    number: int  # offset of the partition's last event
    events: int  # examples learnt since the partition's previous snapshot
    parameters: Arrays
    examples: np.ndarray = field(name="lessons")
    outcomes: np.ndarray


class Model(Struct, tag="model"):
    """Batch to every worker. A whole model stands alone; any other needs all models since the last whole one."""

    number: int
    boundary: int  # event time, in milliseconds
    whole: bool
    policies: dict[str, Arrays]
    attention: Arrays
    counts: np.ndarray  # this run's deltas
    statistics: Arrays  # all in a whole model, with the deltas in them; in another, what the run fitted anew
    tracks: list[Track]  # this run's `new_tracks` first; a whole model has all
    new_tracks: int
    merged: dict[str, dict[int, int]]  # by policy and partition, the number of the newest snapshot that it holds
    counted: dict[int, int]  # by partition, the offset of the newest event that it holds
    figures: dict[str, float] = field(default_factory=dict)
    refused: str = ""  # why this run's parameters were dropped in favour of the previous ones


def pack(value: Any) -> bytes:
    return bytes([FORMAT_VERSION]) + _encoder.encode(value)


def unpack(data: bytes, kind: type[T] | Any) -> T:
    """Reads what `pack` wrote. `kind` may be a union of the records above. `data[0]` is its format version.

    Rows come with today's fields, whichever release stored them: see `open_as`.
    """
    if not data or not 1 <= data[0] <= FORMAT_VERSION:
        found = data[0] if data else "none"
        raise UnknownFormat(
            f"stored state has format version {found}, and this release reads 1 to {FORMAT_VERSION}: "
            "upgrade Skipwise, or use another --prefix"
        )
    return _decoder(kind).decode(memoryview(data)[1:])


def open_as(*dtypes: np.dtype) -> None:
    """From now on, `unpack` widens rows that have only the first fields of one of these."""
    for dtype in dtypes:
        names = dtype.names or ()
        _EARLIER.update({names[:count]: dtype for count in range(_LEAST_FIELDS, len(names))})


def widened(rows: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """With zeros in the fields that the rows lack."""
    wider = np.zeros(rows.shape, dtype)
    for name in set(rows.dtype.names or ()) & set(dtype.names or ()):
        wider[name] = rows[name]
    return wider


def _encode_array(array: Any) -> tuple[bytes, tuple[int, ...], memoryview]:
    if not isinstance(array, np.ndarray) or array.dtype.hasobject:
        raise NotImplementedError(f"cannot store {type(array)}")
    return _describe(array.dtype), array.shape, np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _decode_array(_: type, parts: Any) -> np.ndarray:
    description, shape, data = parts
    array = np.frombuffer(bytearray(data), _dtype(description), math.prod(shape)).reshape(shape)
    return array if (today := _EARLIER.get(array.dtype.names)) is None else widened(array, today)


@cache
def _describe(dtype: np.dtype) -> bytes:
    if dtype.names is None:
        return msgspec.json.encode(dtype.str)
    return msgspec.json.encode([(name, dtype[name].base.str, dtype[name].shape) for name in dtype.names])


@cache
def _dtype(description: bytes) -> np.dtype:
    fields = msgspec.json.decode(description)
    if isinstance(fields, str):
        return np.dtype(fields)
    return np.dtype([(_RENAMED.get(name, name), base, tuple(shape)) for name, base, shape in fields])


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=_decode_array)


_encoder = msgspec.msgpack.Encoder(enc_hook=_encode_array)
