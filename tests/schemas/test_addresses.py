import pytest

from schemas.addresses import canonical_name
from stream_app.engine.inputs.access_points import AccessPoints

ADDRESS = "00:00:5e:00:53:0a"


@pytest.mark.parametrize(
    "spelling",
    [
        r"00\:00\:5E\:00\:53\:0A",
        r"0\\:0\\:5e\\:0\\:53\\:a",
        "wifi-00:00:5e:00:53:0a",
        "WiFi_00005E00530A",
        "wifi.00:00:5e:00:53:0a",
        "BSSID: 00-00-5e-00-53-0a",
        "wifi_rssi_00_00_5e_00_53_0a",
        "00:00:5e:00:53:0a RSSI (dBm)",
        "X00.00.5e.00.53.0a",
        "Bleecker guests (00:00:5e:00:53:0a)",
        "0x00005E00530A",
        "'00005e00530a",
    ],
)
def test_an_address_is_the_same_whatever_a_tool_put_around_it(spelling):
    assert canonical_name(spelling) == ADDRESS


@pytest.mark.parametrize("prefix", ["bluetooth-", "BLE_", "ble:bluetooth-", "beacon "])
def test_a_prefix_may_say_that_it_is_a_beacon(prefix):
    assert canonical_name(prefix + ADDRESS) == f"ble:{ADDRESS}"


@pytest.mark.parametrize("name", ["wifi-lobby", "ap-12", f"rtt_{ADDRESS}", f"{ADDRESS}_5g"])
def test_any_other_name_is_kept(name):
    assert canonical_name(name) == name


def test_a_model_that_learned_addresses_with_a_prefix_still_knows_them():
    released = AccessPoints(["lobby", f"wifi-{ADDRESS}"])
    assert released.columns([f"wifi-{ADDRESS}", ADDRESS, "Lobby"]).tolist() == [1, 1, 0]
