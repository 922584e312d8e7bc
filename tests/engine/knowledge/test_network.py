import pytest

from engine.knowledge.network import is_public


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "224.0.0.1"],
)
def test_an_inner_address_is_not_public_in_any_form(address):
    high, low = (bytes(map(int, address.split("."))).hex()[at : at + 4] for at in (0, 4))
    assert not any(map(is_public, [address, f"::ffff:{address}", f"64:ff9b::{address}", f"2002:{high}:{low}::1"]))


def test_only_global_unicast_is_public():
    assert not any(map(is_public, ["::1", "::", "fe80::1", "fd00::1", "ff02::1", "2001:db8::1"]))
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1"]))
