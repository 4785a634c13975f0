import pytest
from secure_broker import secure_broker


@pytest.fixture(scope="session")
def secure(tmp_path_factory):
    with secure_broker(tmp_path_factory.mktemp("secure")) as ways:
        yield ways
