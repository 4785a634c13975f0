import os
import re
import runpy
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from numba.core.compiler import Compiler

from skipwise.models.kernels import cache, compilation, progress
from skipwise.models.steps.processing import process

SOURCE = """
import numpy as np
from skipwise.models.kernels import kernel

@kernel
def middle(values):
    return np.median(values)  # too long to be inlined
"""


def replaceable_functions(folder, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder))
    folder.mkdir()
    (folder / "kernels.py").write_text(SOURCE)
    middle = runpy.run_path(str(folder / "kernels.py"))["middle"]
    assert middle(np.array([3.0, 1.0, 2.0])) == 2
    return re.findall(r"define linkonce_odr .*@_ZN", middle.inspect_llvm(middle.signatures[0]))


def test_a_kernel_runs_its_own_copy_of_what_it_calls_whatever_was_loaded_before(tmp_path, monkeypatch):
    assert not replaceable_functions(tmp_path / "ours", monkeypatch)
    monkeypatch.setattr(compilation, "EntryCompiler", Compiler)
    assert replaceable_functions(tmp_path / "numbas", monkeypatch)


def run_anew(folder):
    """Whether the kernel came from the cache."""
    middle = runpy.run_path(str(folder / "kernels.py"))["middle"]
    assert middle(np.array([3.0, 1.0, 2.0])) == 2
    return bool(middle.stats.cache_hits)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-9] + bytes(9)])
def test_a_damaged_cache_costs_one_compilation(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    (tmp_path / "kernels.py").write_text(SOURCE.replace("np.median(values)", "values[2]"))
    assert [run_anew(tmp_path), run_anew(tmp_path)] == [False, True]
    for path in tmp_path.glob("skipwise/kernels/*/*"):
        path.write_bytes(damage(path.read_bytes()))
    assert [run_anew(tmp_path), run_anew(tmp_path)] == [False, True]


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "kernels.py").write_text(SOURCE.replace("np.median(values)", "values[2]"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels.py"))  # no folder can be made in a file
    assert [run_anew(tmp_path), run_anew(tmp_path)] == [False, False]


def test_a_second_process_works_meanwhile_only_when_the_kernel_has_to_be_compiled(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(subprocess, "Popen", Mock())
    source = SOURCE.replace("np.median(values)", "values[2]").replace("import kernel", "import kernel, meanwhile")
    (tmp_path / "kernels.py").write_text(source.replace("@kernel", '@meanwhile("other", "--flag")\n@kernel'))
    assert [run_anew(tmp_path), run_anew(tmp_path)] == [False, True]
    assert [call.args[0][-3:] for call in subprocess.Popen.call_args_list] == [["-m", "other", "--flag"]]


def test_the_warm_up_runs_to_its_end_without_the_longest_kernel():
    subprocess.run([sys.executable, "-m", *process._cache.meanwhile], check=True)


def test_a_wait_for_the_compiler_is_explained_and_a_cached_kernel_is_not(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "PROGRESS", progress._Progress())
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "REPORT_SECONDS", 0)
    for name in ("values[2]", "values[-1]"):
        (folder := tmp_path / name).mkdir()
        (folder / "kernels.py").write_text(SOURCE.replace("np.median(values)", name))
        assert not run_anew(folder)
    assert caplog.messages[0].startswith("Compiling Skipwise") and "2 kernels done" in caplog.messages[-1]
    caplog.clear()
    assert run_anew(folder) and not caplog.messages


def test_a_kernel_is_cached_under_all_that_its_file_imports_and_nothing_else(tmp_path, monkeypatch):
    def fingerprint(**edits):
        models = tmp_path / "-".join(["models", *edits])
        (models / "sources").mkdir(parents=True)
        files = {"top": "from .sources import own", "sources/own": "from ..deep import (\n    A,\n)", "deep": "A = 1"}
        for name, text in (files | {"unrelated": ""} | edits).items():
            (models / f"{name}.py").write_text(text)
        monkeypatch.setattr(cache, "_MODELS", models)
        return cache.fingerprint(models / "top.py")

    assert fingerprint() == fingerprint(unrelated="B = 2") != fingerprint(deep="A = 2")


PAST_THE_END = """
import numpy as np
from skipwise.models.kernels import inlined, kernel, leaf

@{part}
def part(values, place):
    return values[place]

@{entry}
def entry(values, place):
    return part(values, place)

print(entry(np.arange(9)[:3], 5))
"""


@pytest.mark.parametrize(("entry", "part"), [("kernel", "leaf"), ("leaf", "inlined")])
def test_the_debug_switch_checks_bounds_even_after_a_run_without_it(tmp_path, entry, part):
    def run(switch):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_BOUNDSCHECK": switch}
        return subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)

    (script := tmp_path / "script.py").write_text(PAST_THE_END.format(entry=entry, part=part))
    assert run("0").stdout == "5\n"
    assert run("1").stderr.endswith("IndexError: index is out of bounds\n")
