"""aiokafka has no setting for its gzip, which is zlib's at the slowest level. This replaces two private names of it."""

import importlib
import warnings
from functools import partial
from gzip import decompress

from isal import igzip

_MODULE = "aiokafka.record._crecords.default_records"
_CODEC = {"gzip_encode": partial(igzip.compress, compresslevel=1), "gzip_decode": decompress}


def install() -> None:
    """A version of aiokafka that lacks them keeps its own gzip, which costs only speed."""
    try:
        names = vars(importlib.import_module(_MODULE))
    except ImportError:
        names = {}
    if names.keys() >= _CODEC.keys():
        names.update(_CODEC)
    else:
        warnings.warn("this aiokafka compresses more slowly than the one in constraints.txt", stacklevel=2)
