"""`skipwise worker`"""

import argparse
import faulthandler
import logging
import os
import sys
from pathlib import Path
from typing import NoReturn

from ..agents.runtime.data_dir import locked, table_folders
from ..agents.runtime.json_logs import JsonFormatter
from ..agents.web.port import listen
from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.web import Web
from ..schemas.worker import Hosting
from ..streams.layout import prepare_topics
from .options import CORE, add_settings, core_settings, load_settings

REPEAT_SECONDS = 30


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--recorded-settings", action="store_true", help="run with the pipeline's core settings, even against a flag"
    )
    add_settings(parser, Hosting, Web, Cluster, *CORE)


def run(args: argparse.Namespace) -> int:
    cluster, hosting, settings = load_settings(args, Cluster), load_settings(args, Hosting), core_settings(args)
    web = load_settings(args, Web)
    port = listen(web)
    from ..models.policies import policy_classes
    from .worker_settings import agreed_settings

    policy_classes(settings.learning)  # a wrong name is reported before any topic is made
    _start_logging(hosting)
    os.umask(0o077)  # its files hold listeners' histories
    with locked(Path(hosting.data_dir)):
        prepare_topics(cluster)
        settings = agreed_settings(args, cluster, hosting)
        folders = table_folders(Path(hosting.data_dir), cluster)
        import uvloop

        from ..agents.serving import serve

        status = 1
        try:
            if uvloop.new_event_loop().run_until_complete(serve(cluster, settings, hosting, web, port, folders)):
                _restart([*args.words, "--recorded-settings"])
            status = 0
        except KeyboardInterrupt:
            status = 130
        except SkipwiseError as error:
            if hosting.log_format == "json":
                logging.getLogger(__name__).error("%s", error)
            else:
                print(f"skipwise: {error}", file=sys.stderr)
        except Exception:
            logging.getLogger(__name__).exception("stopped on an error; nothing since the last checkpoint was saved")
        # Faust's own shutdown waits without limit for a broker that is gone, and all that matters is saved by now.
        sys.stderr.flush()
        os._exit(status)


def _restart(words: list[str]) -> NoReturn:
    """As the same process, so that it needs no supervisor."""
    sys.stderr.flush()
    program = f"from {__package__}.main import main; raise SystemExit(main())"
    os.execv(sys.executable, [sys.executable, "-P", "-c", program, *words])


class _Unrepeated(logging.Filter):
    """While a broker is away, each of a worker's Kafka clients says so ten times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.pathname, record.lineno
        if not record.name.startswith("aiokafka"):
            return True
        if record.created < self._said.get(place, 0) + REPEAT_SECONDS:
            return False
        self._said[place] = record.created
        return True


def _start_logging(hosting: Hosting) -> None:
    faulthandler.enable(2)  # a crash in compiled code would otherwise leave no word in the log
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(JsonFormatter() if hosting.log_format == "json" else text)
    handler.addFilter(_Unrepeated())
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("skipwise").setLevel(logging.INFO)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # its failures come back as errors, each said once
