"""What can be shown of the image and the manifests without an engine."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from skipwise.cli.options import as_environment
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.web import Web
from skipwise.schemas.worker import Hosting

DEPLOY = Path(__file__).parents[2] / "deploy"
COMPILATIONS = """
from skipwise.models.kernels.numerics import scramble
scramble(1)
print(len(scramble.stats.cache_misses))
"""


def test_a_container_loads_the_kernels_that_the_build_compiled(tmp_path):
    (tmp_path / "bin").mkdir()
    entry_point = shutil.copy(DEPLOY / "entrypoint.sh", tmp_path / "bin")

    def compilations(cache):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        return int(subprocess.check_output([entry_point, sys.executable, "-P", "-c", COMPILATIONS], env=env))

    assert compilations("build") == 1
    (tmp_path / "build").rename(tmp_path / "kernels")
    assert compilations("container") == 0


def test_every_variable_is_a_setting():
    """A worker would pass over a misspelt one."""
    files = [DEPLOY / "Dockerfile", *DEPLOY.rglob("*.yaml")]
    named = {name for file in files for name in re.findall(r"SKIPWISE_\w+", file.read_text())}
    assert "SKIPWISE_STANDBYS" in named
    assert named <= as_environment(Cluster(), Hosting(), Web()).keys()
