import subprocess
from pathlib import Path

import pytest
from serving import program

FOLDER = Path(__file__).parents[2] / "deploy" / "prometheus"


@pytest.mark.parametrize(
    "words",
    [
        "check config --syntax-only prometheus.yml",
        "check rules alerts.yml",
        "test rules alerts.test.yml alerts.days.test.yml",
    ],
)
def test_promtool_accepts(words):
    subprocess.run([program("promtool"), *words.split()], cwd=FOLDER, check=True)
