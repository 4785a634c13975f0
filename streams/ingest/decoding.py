"""Decodes a record: JSON as it is, or a zero byte, the four bytes of a schema's id, and Avro or JSON."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import orjson
from fastavro import parse_schema, schemaless_reader

from ...schemas.errors import BadRecord
from ...schemas.wire import MAX_NAME
from .registry import Reference, Registry, RegistryAway, Schema

HEADER_BYTES = 5
# The mapping reads the numbers and texts beneath these far faster than the objects that they would become.
_LEFT_PLAIN = ("timestamp-millis", "timestamp-micros", "timestamp-nanos", "uuid")

Reader = Callable[[bytes], Any]


class Decoder:
    """Each record is read by the schema that wrote it, and the mapping then finds fields by name. So a schema may
    evolve in any way that keeps the mapped paths."""

    def __init__(self, registry: Registry | None) -> None:
        self._registry = registry
        self._readers: dict[bytes, Reader] = {}  # by header

    def decode(self, values: list[bytes | None]) -> list[dict | str]:
        """Each value's fields, or why it has none. Raises RegistryAway."""
        decoded: list[dict | str] = []
        unusable: dict[bytes, str] = {}  # only for this call: a schema may yet be registered
        for value in values:
            try:
                fields = self._decode(value, unusable)
                decoded.append(fields if type(fields) is dict else "not an object with fields")
            except BadRecord as error:
                decoded.append(str(error))
        return decoded

    def key(self, key: bytes | None) -> str:
        """The id in a key: plain text, or a text, a number or an object with one field in any form of `decode`."""
        if not key:
            raise BadRecord("a tombstone needs the track's id as its key")
        found = self._decode(key, {}) if key[:1] in b'\0{"' else key.decode(errors="replace")
        if isinstance(found, dict) and len(found) == 1:
            (found,) = found.values()
        if type(found) not in (str, int) or not 0 < len(name := str(found).strip()) <= MAX_NAME or "\ufffd" in name:
            raise BadRecord("the tombstone's key is not one id")
        return name

    def _decode(self, value: bytes | None, unusable: dict[bytes, str]) -> Any:
        if value is None:
            raise BadRecord("the record is a tombstone: it has no value")
        if not value.startswith(b"\0") or len(value) < HEADER_BYTES:
            return _json(value)
        header = value[:HEADER_BYTES]
        if header not in self._readers:
            try:
                if header not in unusable:
                    self._readers[header] = self._reader(int.from_bytes(header))
            except BadRecord as error:
                unusable[header] = str(error)
            if header in unusable:
                raise BadRecord(unusable[header])
        return self._readers[header](value[HEADER_BYTES:])

    def _reader(self, number: int) -> Reader:
        if not self._registry:
            raise BadRecord("not JSON: it starts as Avro from a schema registry does, so give the mapping a registry")
        if number >= 2**31:
            raise BadRecord("not JSON, and no schema has so large an id")
        schema = self._registry.schema(number)
        if schema.kind == "JSON":
            return _json
        if schema.kind not in (None, "AVRO"):
            raise BadRecord(f"schema {number} is {schema.kind:.40}; only Avro and JSON are read")
        try:
            parsed = _parsed(schema, self._registry, {}, set())
        except (BadRecord, RegistryAway):
            raise
        except Exception as error:  # fastavro's errors share no base class
            raise BadRecord(f"schema {number} is not valid Avro: {error!s:.200}") from None

        def read(body: bytes) -> Any:
            try:
                fields = schemaless_reader(stream := BytesIO(body), parsed)
            except Exception as error:
                raise BadRecord(f"not Avro of schema {number}: {type(error).__name__} {error!s:.100}") from None
            if stream.tell() < len(body):
                raise BadRecord(f"not Avro of schema {number}: bytes are left over")
            return fields

        return read


def _json(value: bytes) -> Any:
    try:
        return orjson.loads(value.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise BadRecord(f"not JSON: {error.msg}") from None


def _parsed(schema: Schema, registry: Registry, named: dict[str, Any], seen: set[Reference]) -> Any:
    """`named` gathers the types of the schemas that it refers to."""
    for reference in schema.references or ():
        if reference not in seen:
            seen.add(reference)
            _parsed(registry.referred(reference), registry, named, seen)
    return parse_schema(_plain(orjson.loads(schema.text)), named)


def _plain(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_plain(each) for each in schema]
    if isinstance(schema, dict):
        return {key: _plain(each) for key, each in schema.items() if not (key == "logicalType" and each in _LEFT_PLAIN)}
    return schema
