import pytest

from skipwise.evaluation.intervals import Interval
from skipwise.evaluation.report import Report
from skipwise.schemas.errors import SkipwiseError

NAME = '"><script>$\\nothing$'


def build():
    report = Report(NAME)
    report.heading(NAME)
    report.text(NAME)
    report.table([NAME, "hits", "events"], [[NAME, Interval(0.5, 0.25, 0.75), 12345]], caption=NAME, mark=NAME)
    with report.plot(NAME) as axes:
        axes.bar([NAME], [1])
    return report


def test_text_stays_text_and_the_page_stands_alone():
    page = build().html()
    assert "<script" not in page and "http" not in page
    assert page.count("&lt;script&gt;") == 9
    assert "<td>0.500 <small>[0.250, 0.750]</small></td><td>12,345</td>" in page
    assert page == build().html()


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(SkipwiseError, match=r"cannot write .*missing"):
        Report("x").write(tmp_path / "missing" / "report.html")
