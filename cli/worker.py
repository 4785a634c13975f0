"""`skipwise worker`"""

import argparse
import os
import sys
from pathlib import Path
from typing import NoReturn

from ..agents.runtime.data_dir import locked, table_folders
from ..agents.web.port import listen
from ..schemas.cluster import Cluster
from ..schemas.web import Web
from ..schemas.worker import Hosting
from ..streams.layout import prepare_topics
from .daemon import run_to_exit, start_logging
from .options import CORE, add_settings, core_settings, load_settings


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
    start_logging(hosting.log_format)
    os.umask(0o077)  # its files hold listeners' histories
    with locked(Path(hosting.data_dir)):
        prepare_topics(cluster)
        settings = agreed_settings(args, cluster, hosting)
        folders = table_folders(Path(hosting.data_dir), cluster)
        from ..agents.serving import serve

        async def work() -> None:
            if await serve(cluster, settings, hosting, web, port, folders):
                _restart([*args.words, "--recorded-settings"])

        run_to_exit(work(), hosting.log_format)


def _restart(words: list[str]) -> NoReturn:
    """As the same process, so that it needs no supervisor."""
    sys.stderr.flush()
    program = f"from {__package__}.main import main; raise SystemExit(main())"
    os.execv(sys.executable, [sys.executable, "-P", "-c", program, *words])
