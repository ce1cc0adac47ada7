"""`wayfix scan`, with a stand-in for `iw` that prints what iw's source does."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import time
from email.utils import formatdate
from itertools import pairwise
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from schemas import Scan
from schemas.times import now_ms, scan_time_ms
from stream_app.errors import InputError
from stream_app.ports import free_port
from tests.support import WAYFIX, decode_one, eventually, refusal, wayfix
from wayfix.scanning import iw, sending
from wayfix.scanning.iw import Iw, RadioError, readings_in
from wayfix.scanning.scanner import OwnScan, Scanner
from wayfix.scanning.sending import ScanPoster, scans_url

TOKEN = "0123456789abcdef-secret"  # noqa: S105
INTERFACES = (
    "phy#0\n\tUnnamed/non-netdev interface\n\t\twdev 0x2\n\t\ttype P2P-device\n"
    "\tInterface ap0\n\t\tifindex 4\n\t\tssid type managed\n\t\ttype AP\n"
    "\tInterface wlan0\n\t\tifindex 3\n\t\ttype managed\n\t\ttxpower 22.00 dBm\n"
)


def mac(number):
    return f"00:00:5e:00:53:{number:02x}"


def access_point(number, signal="-48.00 dBm", age_ms=300, name="office"):
    return (
        f"BSS {mac(number)}(on wlan0){' -- associated' * (number == 1)}\n"
        "\tlast seen: 5102.331s [boottime]\n\tTSF: 81234 usec (0d, 00:00:00)\n\tfreq: 2412.0\n"
        f"\tsignal: {signal}\n\tlast seen: {age_ms} ms ago\n\tSSID: {name}\n"
        "\tBSS Load:\n\t\t * station count: 2\n"
    )


@pytest.fixture
def radio(tmp_path, monkeypatch):
    """The stand-in's folder."""
    shutil.copy(Path(__file__).with_name("iw"), tmp_path)
    (tmp_path / "dev").write_text(INTERFACES)
    (tmp_path / "scan").write_text(access_point(1) + access_point(2, "-71.00 dBm", 2900))
    (tmp_path / "dump").write_text(access_point(3, age_ms=12_000))
    (tmp_path / "script").write_text("ok\n")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return tmp_path


async def first_scans(count, every_s=0.01, interface=None):
    scans = Scanner({"device_id": "laptop"}, interface).scans(every_s)
    return [await anext(scans) for _ in range(count)]


def test_it_prints_a_scan_that_wayfix_reads_with_its_ages(radio):
    (line,) = wayfix("scan", "--site", "depot").stdout.splitlines()
    scan = decode_one(line.encode(), Scan)
    assert (scan.device_id, scan.site) == (socket.gethostname(), "depot")
    assert scan.wifi == {mac(1): -48, mac(2): -71}
    assert scan.reading_ages_ms == {mac(1): 300, mac(2): 2900}
    assert (radio / "calls").read_text() == "dev wlan0 scan\n"


def test_names_forge_nothing_and_may_opt_out():
    escaped = rf"x\x0aBSS {mac(9)}\x0a\x09signal: -10.00 dBm"
    raw = "\tWPS:\t * Version: 1.0\n\t\t * Device name: x\n\tsignal: -10.00 dBm\n"
    output = (
        access_point(1, name=escaped)
        + access_point(2, "-61.-50 dBm", name=f"BSS {mac(9)} last seen: 1 ms ago")
        + raw
        + access_point(3, name="home_nomap")
        + access_point(4, "0.00 dBm")
    )
    assert readings_in(output) == [
        {"mac": mac(1), "rssi": -48, "age_ms": 300},
        {"mac": mac(2), "rssi": -61, "age_ms": 300},
    ]
    with pytest.raises(RadioError, match="percentages"):
        readings_in(access_point(1, "60/100"))


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("dev", "", "no WiFi radio"),
        ("script", "100", "sudo ip link set wlan0 up"),
        ("script", "132", "rfkill unblock"),
        ("script", "95", "another --interface"),
        ("script", "5", "said: command failed"),
        ("script", "1", "no permission to start a scan: run this with sudo"),
    ],
)
async def test_a_radio_that_cannot_scan_gets_its_cure(radio, file, content, words):
    (radio / file).write_text(content)
    (radio / "dump").write_text(access_point(1, age_ms=300_000))
    with pytest.raises(RadioError, match=words):
        await first_scans(1)


async def test_what_is_missing_is_named(radio, monkeypatch):
    with pytest.raises(RadioError, match="wlan9, only ap0, wlan0"):
        await first_scans(1, interface="wlan9")
    (radio / "dev").unlink()
    assert refusal("scan") == "This machine has no WiFi radio that Linux can use."
    assert "--every takes" in refusal("scan", "--every", "nan")
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    for radios, words in (radio, "apt install iw"), (radio / "none", "no WiFi radio"):
        monkeypatch.setattr(iw, "RADIOS", radios)
        with pytest.raises(RadioError, match=words):
            Iw()


async def test_a_busy_radio_is_tried_again_and_one_that_fails_later_is_waited_for(radio, caplog):
    (radio / "script").write_text("16\naborted\nok\n100\n100\nok\n")
    assert [len(scan.readings) for scan in await first_scans(2)] == [2, 2]
    assert [record.message[:13] for record in caplog.records] == ["wlan0 is down"]


async def test_without_permission_it_gives_each_cached_scan_once_and_says_so_once(radio, caplog):
    (radio / "script").write_text("1\n")
    scans = Scanner({}, None).scans(0.01)
    assert (await anext(scans)).readings == [{"mac": mac(3), "rssi": -48, "age_ms": 12_000}]
    second = asyncio.ensure_future(anext(scans))
    await asyncio.to_thread(eventually, lambda: (radio / "calls").read_text().count("dump") > 3)
    (radio / "new").write_text(access_point(4, age_ms=0))
    (radio / "new").replace(radio / "dump")
    assert (await second).readings[0]["mac"] == mac(4)
    assert caplog.text.count("no permission") == 1


@pytest.mark.parametrize(
    ("given", "posted"),
    [
        ("127.0.0.1:8080", "http://127.0.0.1:8080/v1/scans"),
        ("https://localhost/t/abc/", "https://localhost/t/abc/v1/scans"),
        ("http://localhost/v1/scans/?token=abc", "http://localhost/v1/scans?token=abc"),
    ],
)
def test_an_address_may_be_a_base_or_whole(given, posted):
    assert str(scans_url(given)) == posted
    with pytest.raises(InputError, match="API's address"):
        scans_url(f"ftp://{given}")


@pytest.mark.usefixtures("radio")
def test_scans_wait_for_an_api_that_starts_late_and_no_token_is_shown(start_api, tmp_path):
    (tmp_path / "tokens").write_text(f"send {TOKEN}\n")
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    api = start_api(WAYFIX_API_TOKENS_FILE=str(tmp_path / "tokens"))
    wrong = refusal("scan", "--send", f"{api.url}/t/{TOKEN}x")
    assert "answers 401: give a token" in wrong
    away = refusal("scan", "--send", f"127.0.0.1:{free_port(0, 'a test')}?token={TOKEN}")
    assert "cannot be reached" in away
    wayfix("scan", "--send", api.url, "--token-file", tmp_path / "token", "--device-id", "once")

    api.process.send_signal(signal.SIGSTOP)
    command = [WAYFIX, "scan", "--every=0.1", f"--send={api.url}/t/{TOKEN}", "--device-id=often"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        eventually(lambda: (tmp_path / "calls").read_text().count("\n") > 7)
        resumed_ms = now_ms()
        api.process.send_signal(signal.SIGCONT)
        eventually(lambda: len(api.scans()) > 6)
        process.terminate()
        assert TOKEN not in wrong + away + process.stderr.read()
    assert process.returncode == 0
    times_ms = {"once": [], "often": []}
    for record in api.records():
        scan = decode_one(record.value, Scan)
        times_ms[scan.device_id].append(scan_time_ms(scan, record.timestamp))
    assert len(times_ms["once"]) == 1
    assert times_ms["often"][0] < resumed_ms
    assert all(one < later for one, later in pairwise(times_ms["often"][1:4]))


async def test_an_outage_loses_only_what_does_not_fit_and_a_wrong_clock_dates_nothing(
    monkeypatch, caplog
):
    async def answer(request):
        bodies.append(await request.json())
        status = [503, 202, 404, 401][len(bodies) - 1]
        return web.Response(status=status, headers={"Date": formatdate(time.time() + 600)})

    async def scans():
        for number in range(6):
            yield OwnScan({}, [], time.clock_gettime_ns(time.CLOCK_BOOTTIME) - 10**11, str(number))
            while len(bodies) < {0: 1, 4: 2, 5: 5}.get(number, 0):  # noqa: ASYNC110
                await asyncio.sleep(0)

    monkeypatch.setattr(sending, "MAX_WAITING", 3)
    monkeypatch.setattr(sending, "RETRY_S", 0)
    bodies, app = [], web.Application()
    app.router.add_post("/v1/scans", answer)
    async with TestServer(app, host="127.0.0.1") as server:
        with pytest.raises(InputError, match="answers 401"):
            await ScanPoster(str(server.make_url("")), None).send_all(scans())
    assert ["".join(scan["scan_id"] for scan in body) for body in bodies] == ["0", "234", "5", "5"]
    assert {"time", "age_ms"} & bodies[1][0].keys() == {"age_ms"}
    assert all(scan["age_ms"] >= 100_000 for body in bodies for scan in body)
    for words in "(503). Scans are kept", "the oldest are lost":
        assert caplog.text.count(words) == 1
