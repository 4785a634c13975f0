import pytest

from skipwise.agents.web.guards import Allowance
from skipwise.schemas.web import Web


def test_the_allowance_refills_at_its_rate_and_saves_up_one_second():
    now = 0.0
    allowance = Allowance(10, lambda: now)
    granted = []
    for now in (0.0, 0.35, 100.0):  # noqa: B007
        granted.append(sum(allowance.take() for _ in range(50)))
    assert granted == [10, 3, 10]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_address_but_loopback_needs_a_token(host):
    with pytest.raises(ValueError, match="SKIPWISE_WEB_TOKEN"):
        Web(web_port=6066, web_host=host)
    assert Web(web_port=6066, web_host=host, web_token="x" * 16).web_host == host


@pytest.mark.parametrize("token", ["short", "has a space in the middle", "é" * 20])
def test_a_token_must_be_long_and_fit_into_a_header(token):
    with pytest.raises(ValueError, match="16 to 512"):
        Web(web_token=token)
