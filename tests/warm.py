"""What the server behind `ForkedWorker` has done before it forks: most of a worker's start."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import workers  # noqa: F401

import skipwise.agents.serving
import skipwise.cli.worker  # noqa: F401
from skipwise.models.steps.warm_up import warm_up
from skipwise.schemas.settings import Settings

warm_up(Settings())
