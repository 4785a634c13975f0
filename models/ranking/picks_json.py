"""Writes each answer's picks as JSON, straight from the arrays."""

import msgspec
import numpy as np

from ..catalogue.blobs import start_of
from ..kernels import Number, Record, Rows, inlined, kernel, leaf
from .reasons import REASONS

SCALE = 10_000  # scores have four decimals
_AROUND_A_NAME = 96  # bytes, at most


def _letters(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)


_TRACK, _SCORE, _ESCAPE, _HEX = map(_letters, ('{"track":"', '","score":', "\\u00", "0123456789abcdef"))
_END = _letters("]\n")
_ENDINGS = np.array([f',"reason":{msgspec.json.encode(each).decode()}}}'.encode() for each in REASONS])
_ENDINGS = _ENDINGS.view(np.uint8).reshape(len(REASONS), -1)  # padded with zeros


@kernel
def picks_json(answers: Rows, spans: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """One line for each list. `spans` and `entries` are the catalogue's Entry blobs."""
    room = 3 * len(answers)
    for answer in answers:
        for track in answer.tracks:
            room += 6 * _name(spans, entries, track)[1] + _AROUND_A_NAME if track >= 0 else 0
    out, at = np.empty(room, np.uint8), 0
    for answer in answers:
        at = _write(out, _write_list(out, at, answer, spans, entries), _END)
    return out[:at]


@leaf
def _write_list(out: np.ndarray, at: int, answer: Record, spans: np.ndarray, entries: np.ndarray) -> int:
    out[at], at = ord("["), at + 1
    for rank, track in enumerate(answer.tracks):
        if track < 0:
            break
        if rank:
            out[at], at = ord(","), at + 1
        start, length = _name(spans, entries, track)
        at = _write_text(out, _write(out, at, _TRACK), entries[start : start + length])
        at = _write_score(out, _write(out, at, _SCORE), answer.scores[rank])
        at = _write(out, at, _ENDINGS[answer.reasons[rank]])
    return at


@inlined
def _name(spans: np.ndarray, entries: np.ndarray, track: int) -> tuple[int, Number]:
    """Where a track's id starts, and its length. An Entry is a MessagePack array that starts with the id: a string,
    whose length has one of three forms."""
    at = start_of(spans[track]) + 1
    if entries[at] == 0xD9:
        return at + 2, np.int64(entries[at + 1])
    if entries[at] == 0xDA:
        return at + 3, 256 * np.int64(entries[at + 1]) + entries[at + 2]
    return at + 1, np.int64(entries[at]) & 31


@inlined
def _write(out: np.ndarray, at: int, letters: np.ndarray) -> int:
    for letter in letters:
        out[at], at = letter, at + (letter != 0)
    return at


@leaf
def _write_text(out: np.ndarray, at: int, text: np.ndarray) -> int:
    for letter in text:
        if letter < 32 or letter in (ord('"'), ord("\\")):
            at = _write(out, at, _ESCAPE) + 2
            out[at - 2], out[at - 1] = _HEX[letter >> 4], _HEX[letter & 15]
        else:
            out[at], at = letter, at + 1
    return at


@leaf
def _write_score(out: np.ndarray, at: int, score: float) -> int:
    """It is in 0 to 1."""
    left = np.int64(np.rint(min(np.float64(score), 1.0) * SCALE))
    out[at], out[at + 1], at = _HEX[left // SCALE], ord("."), at + 2
    while True:
        left = left % SCALE * 10
        out[at], at = _HEX[left // SCALE], at + 1
        if left % SCALE == 0:
            return at
