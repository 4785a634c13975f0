import polars as pl
import pytest

from skipwise.schemas.errors import SkipwiseError
from skipwise.schemas.wire import Track

LOG = """listener,track,type,at,artist,title,duration_ms
ana,t1,play,2021-10-20T19:07:05Z,Glass Harbour,Low Tide,201000
ana,t2,play,2021-10-20T19:11:05Z,Mira Vale,Paper Kites,
"""
LOW_TIDE = Track("t1", "Glass Harbour", "Low Tide", 201_000, tags=["slowcore", "sea"])


@pytest.fixture
def tracks(read, write):
    return lambda content: read(LOG, catalogue=str(write(content, "catalogue"))).log.tracks


@pytest.mark.parametrize(
    "content",
    [
        "track,tags\nt1,Slowcore|sea\n",
        'track_id;genres\nt1;"slowcore, sea"\n',
        "track,tags\nt1,\"['slowcore', 'sea']\"\n",
        "track,tag_2,tag_1\nt1,sea,slowcore\n",
        "track,tag\nt1,slowcore\nt1,sea\nt1,Sea\n",
        "artist,tag,people\nglass harbour,sea,1\nglass harbour,slowcore,9\nOthers,pop,3\n",
        [{"track": "t1", "tags": ["slowcore", "sea"]}],
        [{"artist": "Glass Harbour", "title": "Low Tide", "tags": ["slowcore", "sea"]}],
        "artist,track,tags\nGlass Harbour,Low Tide,slowcore;sea\n",
    ],
)
def test_tags_in_any_form_join_what_the_log_knows(tracks, content):
    assert tracks(content) == [LOW_TIDE]


@pytest.mark.parametrize(
    "content",
    [
        'track,vector\nt2,"[0.1, -2]"\n',
        "track,embedding\nt2,[ 0.1 -2. ]\n",
        "track;dim_10;dim_9\nt2;-2;0,1\n",
        [{"track": "t2", "vector": [0.1, -2]}],
        "artist,v0,v1\nMira Vale,0.1,-2\n",
    ],
)
def test_vectors_in_any_form(tracks, content):
    assert tracks(content) == [Track("t2", "Mira Vale", "Paper Kites", vector=[0.1, -2])]


def test_parquet_lists_and_unplayed_tracks_that_take_their_artists_tags(read, write, tmp_path):
    folder = write("artist,tag\nOak Relay,folk\n", "catalogue/artists.csv").parent
    columns = {"track": ["t3"], "artist": ["Oak Relay"], "tags": [["new"]], "released": ["2020"]}
    vector = pl.Series([[0.1, 0.2]], dtype=pl.Array(pl.Float32, 2))
    pl.DataFrame(columns).with_columns(vector=vector).write_parquet(folder / "tracks.parquet")
    got = read(LOG, catalogue=str(folder))
    [track] = got.log.tracks
    assert (track.track, track.tags, track.vector, track.released.year) == ("t3", ["new", "folk"], [0.1, 0.2], 2020)
    assert "0 of the log's 2 tracks, and 1 more" in got.summary.notes[-1]


def test_the_heaviest_tags_are_kept(tracks):
    [track] = tracks("track,tag,count\n" + "".join(f"t1,tag {count},{count}\n" for count in range(300)))
    assert track.tags == [f"tag {count}" for count in range(299, 43, -1)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("track,vector\nt1,1 2\nt2,1 2 3\n", "line 3: the vector has 3 numbers and earlier ones 2"),
        ("track,vector\nt1,1 nan\n", "line 2: vector cannot be read"),
        ("track,v0,v1\nt1,1,\n", "line 2: vector cannot be read"),
        ("track,vector\nt1," + "1 " * 1025, "line 2: .*1024"),
        ("track,released\nt1,43904\n", "line 2: released cannot be read"),
        ("track,tag\n,pop\n", "line 2: it names no track"),
        ("colour,size\nred,1\n", "a catalogue has a header"),
    ],
    ids=range(7),
)
def test_a_bad_catalogue_is_named(tracks, content, cause):
    with pytest.raises(SkipwiseError, match=cause):
        tracks(content)
