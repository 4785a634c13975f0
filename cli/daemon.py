"""What the commands that run a Faust app share: their log, and their way out."""

import faulthandler
import logging
import os
import sys
from collections.abc import Coroutine
from typing import Any, NoReturn

from ..agents.runtime.json_logs import JsonFormatter
from ..schemas.errors import SkipwiseError

REPEAT_SECONDS = 30

log = logging.getLogger(__name__)


def run_to_exit(work: Coroutine[Any, Any, None], log_format: str) -> NoReturn:
    import uvloop

    status = 1
    try:
        uvloop.new_event_loop().run_until_complete(work)
        status = 0
    except KeyboardInterrupt:
        status = 130
    except SkipwiseError as error:
        if log_format == "json":
            log.error("%s", error)
        else:
            print(f"skipwise: {error}", file=sys.stderr)
    except Exception:
        log.exception("stopped on an error; nothing since the last checkpoint was saved")
    # Faust's own shutdown waits without limit for a broker that is gone, and all that matters is saved by now.
    sys.stderr.flush()
    os._exit(status)


class _Unrepeated(logging.Filter):
    """While a broker is away, each of a process's Kafka clients says so ten times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.pathname, record.lineno
        if not record.name.startswith("aiokafka"):
            return True
        if "GroupCoordinatorNotAvailableError" in record.getMessage():  # a new cluster's first answer; it is retried
            return False
        if record.created < self._said.get(place, 0) + REPEAT_SECONDS:
            return False
        self._said[place] = record.created
        return True


def start_logging(log_format: str) -> None:
    faulthandler.enable(2)  # a crash in compiled code would otherwise leave no word in the log
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(JsonFormatter() if log_format == "json" else text)
    handler.addFilter(_Unrepeated())
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("skipwise").setLevel(logging.INFO)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # its failures come back as errors, each said once
