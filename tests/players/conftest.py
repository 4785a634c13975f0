import pytest
from msgspec.structs import replace
from music_servers import write_library
from serving import new_cluster, of, workers

from skipwise.schemas.web import Web
from skipwise.streams.broker import free_port


@pytest.fixture(scope="module")
def music(tmp_path_factory):
    return write_library(tmp_path_factory.mktemp("music"))


@pytest.fixture(scope="module")
def api(broker, tmp_path_factory):
    """A client of one worker, with its `cluster`, and `token_for` a listener."""
    cluster, web = replace(new_cluster(broker), partitions=1), Web(free_port(), web_token="the-operators-own-token")
    with workers(cluster, tmp_path_factory.mktemp("worker"), web) as [client]:

        def token_for(listener, library=True):
            return client("POST", f"{of(listener)}/tokens", {"library": library}).body["token"]

        client.cluster, client.token_for = cluster, token_for
        yield client
