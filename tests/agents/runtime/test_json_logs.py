import json
import logging

from skipwise.agents.runtime.json_logs import JsonFormatter


def test_a_record_is_one_line_of_json_with_its_exception():
    error = ValueError("no")
    record = logging.LogRecord("a.b", logging.ERROR, "", 0, "saw %s", ("x\n\x1b[2J\x9b",), (ValueError, error, None))
    record.created = 1.5
    line = JsonFormatter().format(record)
    assert line.isprintable()
    assert json.loads(line) == {
        "time": "1970-01-01T00:00:01.500+00:00",
        "level": "error",
        "logger": "a.b",
        "message": "saw x\n\x1b[2J\x9b",
        "exception": "ValueError: no",
    }
