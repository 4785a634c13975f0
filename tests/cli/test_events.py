import json

import pytest

from skipwise.cli.main import main


@pytest.fixture
def log(tmp_path):
    rows = [f"ana\t2009-05-04T23:{minute}:57Z\t\tZoë\t\tSong {minute}\n" for minute in (19, 18, 14, 10)]
    path = tmp_path / "log.tsv"
    path.write_text("".join(rows) + "rubbish\n", encoding="utf-8")
    return str(path)


def test_events_go_to_standard_output_and_the_account_to_standard_error(log, capsys):
    assert main(["events", log, "--limit", "3"]) == 0
    out, err = capsys.readouterr()
    assert [json.loads(line)["type"] for line in out.splitlines()] == ["play", "play", "skip"]
    assert "Read 4 events from 5 rows" in err
    assert f"{log}, line 5: expected 6 cells" in err


def test_the_output_reads_back_as_itself(log, tmp_path, capsys):
    main(["events", log])
    first = capsys.readouterr().out
    (tmp_path / "events.jsonl").write_text(first, encoding="utf-8")
    main(["events", str(tmp_path / "events.jsonl")])
    assert capsys.readouterr().out == first != ""


def test_the_summary_is_json(log, capsys):
    main(["events", log, "--summary"])
    summary = json.loads(capsys.readouterr().out)
    assert (summary["events"], summary["skips"], summary["bad_rows"][0]["line"]) == (4, "inferred", 5)


def test_a_missing_file_is_one_line(tmp_path, capsys):
    assert main(["events", str(tmp_path / "absent")]) == 1
    assert capsys.readouterr() == ("", f"skipwise: {tmp_path / 'absent'}: No such file or directory\n")
