"""Public records at the limits of their schemas, as plain JSON values. New fields are covered as they are added."""

import random
from itertools import islice

import msgspec
from msgspec import inspect

from skipwise import Event

TIMES = ["1990-01-01T00:00:00Z", "2009-05-04T23:08:57.999999+23:59", "2016-12-31T23:59:59-23:59"]  # fit for an event
ANY_TIMES = [
    *TIMES,
    *("0001-01-01T00:00:00+01:00", "0001-01-01T00:00:00Z", "1969-12-31T23:59:59.5Z"),
    *("9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59-23:59"),
]
TEXTS = ["a", " ", "\0", "\n", "ß", "İ", "𝄞", "e\u0301", '"', "\\", "\u202e", "\uffff", "<b>", "=1", "%", "feat. "]
NUMBERS = [0.0, -0.0, 1.0, -3e38, 3e38, 1e-45, 5e-324]


def extreme_records(kind, seed, count):
    draw, fields = random.Random(seed), inspect.type_info(kind).fields
    times = TIMES if kind is Event else ANY_TIMES
    records = (
        {each.encode_name: _drawn(each.type, draw, times) for each in fields if each.required or draw.random() < 0.6}
        for _ in range(100 * count)
    )
    return list(islice((record for record in records if _fits(record, kind)), count))


def largest(kind):
    return {field.encode_name: _largest(field.type) for field in inspect.type_info(kind).fields}


def _fits(record, kind):
    """A record may have rules beyond the types of its fields."""
    try:
        return bool(msgspec.convert(record, kind))
    except msgspec.ValidationError:
        return False


def _drawn(kind, draw, times):
    match kind:
        case inspect.Metadata():
            return _drawn(kind.type, draw, times)
        case inspect.UnionType():
            return _drawn(draw.choice(kind.types), draw, times)
        case inspect.StrType():
            length = draw.choice([kind.min_length or 0, 3, kind.max_length or 9])
            return "".join(draw.choices(TEXTS, k=length))[:length]
        case inspect.ListType():
            length = draw.choice([kind.min_length or 0, 2, 3, min(kind.max_length or 9, 40)])
            return [_drawn(kind.item_type, draw, times) for _ in range(length)]
        case inspect.IntType():
            return draw.choice([kind.ge or 0, _largest(kind)])
        case inspect.FloatType():
            return draw.choice(NUMBERS if kind.le is None else [kind.ge, kind.le])
        case inspect.LiteralType():
            return draw.choice(kind.values)
        case inspect.DateTimeType():
            return draw.choice(times)
        case inspect.DateType():
            return draw.choice(["0001-01-01", "9999-12-31"])
        case inspect.AnyType():  # a release
            return draw.choice([*times, "0001-01-01", "9999-12-31", "2019-05", "2019", 1, 9999])
        case inspect.BoolType():
            return draw.random() < 0.5
        case inspect.NoneType():
            return None
    raise NotImplementedError(kind)


def _largest(kind):
    match kind:
        case inspect.Metadata():
            return _largest(kind.type)
        case inspect.UnionType():
            return _largest(kind.types[0])
        case inspect.StrType():
            return "𝄞" * kind.max_length
        case inspect.ListType():
            return [_largest(kind.item_type)] * kind.max_length
        case inspect.IntType():
            return kind.le if kind.lt is None else kind.lt - 1
        case inspect.FloatType():
            return -1.2345678901234567e-30
    return _drawn(kind, random.Random(0), TIMES)
