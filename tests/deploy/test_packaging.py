import os
import subprocess
import sys
import tomllib
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
NOT_PACKAGED = ("tests/", "benchmarks/", "deploy/", "docs/", "examples/", "typings/", ".ci/")


def test_what_is_installed_is_pinned_by_version_alone():
    """After a change of dependencies, `make pins install` mends this."""
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    assert not any(pin.url for pin in pins)
    pinned = {pin.name: pin.specifier for pin in pins if not pin.marker or pin.marker.evaluate()}
    installed = {canonicalize_name(each.name): each.version for each in distributions() if each.name != "skipwise"}
    assert {name: version for name, version in installed.items() if version not in pinned.get(name, ())} == {}
    assert "triton" not in installed, "the tests are what shows that training does without it"


def test_every_source_file_is_packaged():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    patterns = ["*.py", *project["tool"]["setuptools"]["package-data"]["skipwise"]]
    packaged = {path.relative_to(ROOT).as_posix() for pattern in patterns for path in ROOT.glob(pattern)}
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    assert {name for name in tracked if "/" in name and not name.startswith(NOT_PACKAGED)} - packaged == set()


def test_every_packaged_folder_reaches_the_image():
    patterns = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-data"]["skipwise"]
    let_in = (ROOT / "deploy" / "Dockerfile.dockerignore").read_text().splitlines()
    assert {f"!{pattern.partition('/')[0]}" for pattern in patterns} <= set(let_in)


def test_an_editor_knows_the_library_in_a_checkout(tmp_path):
    (program := tmp_path / "program.py").write_text("import skipwise\n\nskipwise.Recommender().no_such_method()\n")
    command = [sys.executable, "-m", "pyright", "--project", ROOT, "--pythonpath", sys.executable, program]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    report = subprocess.run(command, capture_output=True, text=True, env=env).stdout
    assert '"no_such_method" for class "Recommender"' in report and "1 error," in report
