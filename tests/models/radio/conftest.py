import pytest
from listening import Player


@pytest.fixture
def player():
    return Player()
