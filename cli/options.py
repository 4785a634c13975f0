"""Settings from flags, SKIPWISE_* variables and a TOML file, in that order of precedence.

A group of settings is a Struct in `schemas`. A field with `Meta(extra={"secret": True})` has no flag, since any
user of the machine can read a command line.
"""

import argparse
import difflib
import importlib
import math
import os
import pkgutil
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple, NoReturn, TypeVar

import msgspec
from msgspec import Struct, inspect

from .. import schemas
from ..schemas.errors import SkipwiseError
from ..schemas.settings import Batches, Learning, Rules, Settings
from ..streams.files import read_toml

CORE = (Learning, Rules, Batches)

G = TypeVar("G", bound=Struct)
N = TypeVar("N", int, float)


class _Setting(NamedTuple):
    name: str
    annotation: Any
    kind: inspect.Type
    default: Any
    description: str
    secret: bool

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return "SKIPWISE_" + self.name.upper()

    @property
    def is_list(self) -> bool:
        return isinstance(self.kind, inspect.CollectionType)

    @property
    def is_switch(self) -> bool:
        return inspect.BoolType() in getattr(self.kind, "types", [self.kind])

    @property
    def is_text(self) -> bool:
        return isinstance(self.kind, inspect.StrType)


def add_settings(parser: argparse.ArgumentParser, *groups: type[Struct]) -> None:
    """Adds a flag for each field of each group, and --config."""
    if parser.get_default("config") is None:
        parser.add_argument("--config", metavar="FILE", default="", help="a TOML file of settings")
    for group in groups:
        section = parser.add_argument_group((group.__doc__ or group.__name__).splitlines()[0].rstrip("."))
        for setting in _settings(group):
            section.add_argument(setting.flag, dest=setting.name, default=None, **_flag_options(setting))


def load_settings(args: argparse.Namespace, group: type[G]) -> G:
    try:
        return group(**given_settings(args, group))
    except ValueError as error:
        raise SkipwiseError(str(error)) from None


def given_settings(args: argparse.Namespace, group: type[Struct]) -> dict[str, Any]:
    """Those that a flag, a variable or the file sets."""
    path = getattr(args, "config", "") or os.environ.get("SKIPWISE_CONFIG", "")
    file = _read_file(path) if path else {}
    values = {}
    for setting in _settings(group):
        if (value := getattr(args, setting.name, None)) is not None:
            values[setting.name] = _convert(setting, value, setting.flag)
        elif (value := os.environ.get(setting.variable)) or (value == "" and setting.is_text):
            values[setting.name] = _convert(setting, value, setting.variable)
        elif setting.name in file:
            values[setting.name] = _convert(setting, file[setting.name], f"{path}: {setting.name}")
    return values


def given_core(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for group in CORE for name, value in given_settings(args, group).items()}


def core_settings(args: argparse.Namespace) -> Settings:
    return Settings(load_settings(args, Learning), load_settings(args, Rules), load_settings(args, Batches))


def as_environment(*groups: Struct) -> dict[str, str]:
    """The variables that give a child process these settings, with nothing on its command line."""
    variables = {}
    for group in groups:
        for setting in _settings(type(group)):
            value = getattr(group, setting.name)
            text = value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()
            variables[setting.variable] = text
    return variables


def between(low: N, high: float = math.inf) -> Callable[[str], N]:
    """The argparse type of a plain flag that takes a number: whole if `low` is."""

    def parse(text: str) -> N:
        try:
            if low <= (number := type(low)(text)) <= high and number != math.inf:
                return number
        except ValueError:
            pass
        kind = "a whole number" if isinstance(low, int) else "a number"
        span = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
        raise argparse.ArgumentTypeError(f"expected {kind} {span}, not {text!r}")

    return parse


def moment(text: str) -> datetime:
    """The argparse type of a date or a time, which is in UTC unless it says otherwise."""
    try:
        parsed = datetime.fromisoformat(text)
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"expected a date such as 2009-01-01, not {text!r}") from None


def _settings(group: type[Struct]) -> Iterator[_Setting]:
    for field in msgspec.structs.fields(group):
        kind, description, secret = inspect.type_info(field.type), "", False
        if isinstance(kind, inspect.Metadata):
            description = (kind.extra_json_schema or {}).get("description", "")
            kind, secret = kind.type, bool((kind.extra or {}).get("secret"))
        yield _Setting(field.name, field.type, kind, field.default, description, secret)


def _flag_options(setting: _Setting) -> dict[str, Any]:
    def refuse(_: str) -> NoReturn:
        raise argparse.ArgumentTypeError(f"others can read a command line: set {setting.variable} instead")

    if setting.secret:
        return {"type": refuse, "help": argparse.SUPPRESS}
    text = setting.description.replace("%", "%%")
    if setting.is_switch:
        usual = {True: " (on)", False: " (off)", None: ""}[setting.default]
        return {"action": argparse.BooleanOptionalAction, "help": text + usual}
    if setting.is_list:
        return {"action": "append", "metavar": "NAME", "help": f"{text}; repeat the flag for each"}
    if setting.default not in ("", None, msgspec.NODEFAULT):
        text += f" ({setting.default})"
    if isinstance(setting.kind, inspect.LiteralType):
        return {"metavar": "|".join(map(str, setting.kind.values)), "help": text}
    metavar = {inspect.IntType: "N", inspect.FloatType: "X"}.get(type(setting.kind), "TEXT")
    return {"metavar": metavar, "help": text}


def _convert(setting: _Setting, value: Any, source: str) -> Any:
    try:
        if setting.is_list and isinstance(value, str):
            value = msgspec.json.decode(value) if re.match(r'\[\s*["\]]', value) else [value]
        converted = msgspec.convert(value, setting.annotation, strict=False, dec_hook=lambda kind, text: kind(text))
        if isinstance(converted, float) and not math.isfinite(converted):
            raise msgspec.ValidationError("Expected a finite number")
    except (msgspec.MsgspecError, UnicodeError) as error:
        shown = "" if setting.secret else f" {value!r:.80}"
        raise SkipwiseError(f"{source}{shown} is not valid: {_expectation(setting, error)}") from None
    return converted


def _expectation(setting: _Setting, error: Exception) -> str:
    if isinstance(setting.kind, inspect.LiteralType):
        return "choose from " + ", ".join(map(str, setting.kind.values))
    text = str(error).split(", got `")[0]
    for kind, words in {"int": "a whole number", "float": "a number", "bool": "true or false", "str": "text"}.items():
        text = text.replace(f"`{kind}`", words)
    return text.replace("Expected", "expected")


def _read_file(path: str) -> dict[str, Any]:
    file = read_toml(path, "the settings in")
    for key, value in file.items():
        if isinstance(value, dict):
            raise SkipwiseError(f"{path}: settings stand at the top level; remove the heading [{key}]")
        if key.replace("-", "_") not in _all_names():
            hint = "".join(f"; did you mean {name}?" for name in difflib.get_close_matches(key, _all_names(), 1))
            raise SkipwiseError(f"{path}: there is no setting {key!r}{hint}")
    return {key.replace("-", "_"): value for key, value in file.items()}


@cache
def _all_names() -> frozenset[str]:
    """Every command's settings: one file serves them all, so a key is wrong only if no group has it."""
    names = set()
    for module in pkgutil.iter_modules(schemas.__path__):
        for value in vars(importlib.import_module(f".{module.name}", schemas.__name__)).values():
            if isinstance(value, type) and Struct in value.__bases__ and value.__struct_config__.frozen:
                names.update(value.__struct_fields__)
    return frozenset(names)
