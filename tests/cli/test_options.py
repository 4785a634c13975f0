import argparse
import re
from pathlib import Path

import pytest

from skipwise.cli.options import CORE, add_settings, as_environment, between, core_settings, load_settings
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.errors import SkipwiseError
from skipwise.schemas.settings import Rules, Settings


def parse(*words):
    parser = argparse.ArgumentParser()
    add_settings(parser, Cluster)
    add_settings(parser, *CORE)
    return parser.parse_args(map(str, words))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "skipwise.toml"


@pytest.mark.parametrize(("words", "value"), [([], None), (["--augmentation"], True), (["--no-augmentation"], False)])
def test_a_switch_can_be_left_to_the_policy_and_reaches_a_child_so(words, value, monkeypatch):
    learning = core_settings(parse(*words)).learning
    for name, text in as_environment(learning).items():
        monkeypatch.setenv(name, text)
    assert learning.augmentation is core_settings(parse()).learning.augmentation is value


def test_nothing_given_means_the_defaults():
    assert core_settings(parse()) == Settings()


def test_a_flag_beats_a_variable_which_beats_the_file(file, monkeypatch):
    file.write_text("tracks = 3\nper-artist = 3\nexplore = 0.3\nallow_repeats = true\nweb_port = 1\n")
    monkeypatch.setenv("SKIPWISE_TRACKS", "2")
    monkeypatch.setenv("SKIPWISE_PER_ARTIST", "2")
    args = parse("--config", file, "--tracks", 1, "--no-allow-repeats")
    assert load_settings(args, Rules) == Rules(tracks=1, per_artist=2, explore=0.3)


def test_a_file_saved_by_windows_reads_the_same(file, monkeypatch):
    file.write_bytes('blocked_artists = ["Björk"]\r\ntracks = 4\r\n'.encode("utf-8-sig"))
    monkeypatch.setenv("SKIPWISE_CONFIG", str(file))
    assert load_settings(parse(), Rules) == Rules(tracks=4, blocked_artists=("Björk",))


def test_a_child_gets_the_same_settings_from_its_environment(monkeypatch):
    rules = load_settings(parse("--blocked-artists", "Earth, Wind & Fire", "--blocked-artists", "[unknown]"), Rules)
    assert rules.blocked_artists == ("Earth, Wind & Fire", "[unknown]")
    cluster = Cluster(prefix="", sasl_mechanism="PLAIN", sasl_username="ana", sasl_password="007")
    for name, value in as_environment(rules, cluster).items():
        monkeypatch.setenv(name, value)
    assert (load_settings(parse(), Rules), load_settings(parse(), Cluster)) == (rules, cluster)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--tracks", "many"], "--tracks 'many' is not valid: expected a whole number"),
        (["--tracks", "0"], "--tracks '0' is not valid: expected a whole number >= 1"),
        (["--batch-hours", "nan"], "--batch-hours 'nan' is not valid"),
        (["--weighting", "x"], "choose from attention, cutoff, none"),
        (["--brokers", "localhost"], "--brokers must be HOST:PORT"),
        (["--brokers", "localhost:99999"], "--brokers must be HOST:PORT"),
        (["--prefix", "a b"], "--prefix may hold"),
        (["--sasl-mechanism", "PLAIN"], "needs --sasl-username"),
        (["--config", "nowhere.toml"], "cannot read the settings in nowhere.toml"),
    ],
)
def test_a_wrong_flag_is_named(words, message):
    with pytest.raises(SkipwiseError, match=re.escape(message)):
        core_settings(parse(*words))
        load_settings(parse(*words), Cluster)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"traks = 3", "no setting 'traks'; did you mean tracks?"),
        (b"\ntracks 3", "line 2"),
        (b"[rules]\ntracks = 3", "remove the heading [rules]"),
        (b"tracks = 300", "skipwise.toml: tracks 300 is not valid"),
        ("tracks = 3".encode("utf-16"), "is not UTF-8"),
    ],
)
def test_a_wrong_file_is_named(file, content, message):
    file.write_bytes(content)
    with pytest.raises(SkipwiseError, match=re.escape(message)):
        core_settings(parse("--config", file))


def test_a_password_has_no_flag_and_is_never_shown(file, capsys):
    with pytest.raises(SystemExit):
        parse("--sasl-password", "hunter2")
    file.write_text("sasl_password = ['hunter2']")
    with pytest.raises(SkipwiseError) as error:
        load_settings(parse("--config", file), Cluster)
    cluster = Cluster(sasl_mechanism="PLAIN", sasl_username="ana", sasl_password="hunter2")
    shown = f"{capsys.readouterr().err} {error.value} {cluster} {cluster!r}"
    assert "set SKIPWISE_SASL_PASSWORD instead" in shown
    assert "hunter2" not in shown


@pytest.mark.parametrize("text", ["0", "nan", "inf", "fast"])
def test_a_plain_number_keeps_to_its_range(text):
    with pytest.raises(argparse.ArgumentTypeError):
        between(0.5)(text)


def test_the_manual_has_every_setting_of_the_cluster_and_the_core():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    assert [name for group in (Cluster, *CORE) for name in group.__struct_fields__ if f"`{name}`" not in manual] == []
