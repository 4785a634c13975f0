import math

import polars as pl
import pytest

from skipwise import SkipwiseError
from skipwise.evaluation.radio.judge import out_of_place, plain_cosine, styles
from skipwise.streams.logs import read_artist_tags

TAGS = "Artist;Tag;People\nA;Folk;16\nA;slow;4\nB;folk;1.200\nC;metal;10\nD;metal;9\nE;jazz;30\n"


@pytest.fixture
def judge(tmp_path):
    (path := tmp_path / "tags.csv").write_text(TAGS)
    tags = read_artist_tags(path)
    assert tags.row(2) == ("B", "folk", 1200)
    return styles(tags)


def test_a_style_weighs_tags_by_their_people_and_their_rarity(judge):
    folk, slow = 4 * math.log(4 / 3), 2 * math.log(4 / 2)
    assert judge.cosines("a", ["B", "C"]) == pytest.approx([folk / math.hypot(folk, slow), 0])


def test_only_other_artists_with_a_style_can_be_out_of_place(judge):
    assert out_of_place(judge, [("A", ["A", "B", "B", "C", "D", None, "Unknown"])]) == pytest.approx(1 / 3)
    assert out_of_place(judge, [("D", ["C"])]) is None


def test_the_plain_cosine_goes_by_shared_listeners():
    plays = pl.DataFrame({"artist": [*"AABBCD"], "listener": [*"xyxyxz"]})
    assert plain_cosine(plays).nearest("A") == ["b", "c"]


def test_a_bad_row_of_tags_is_named(tmp_path):
    (path := tmp_path / "tags.csv").write_text(TAGS + "F;pop;many\n")
    with pytest.raises(SkipwiseError, match="line 8"):
        read_artist_tags(path)
