"""Asking the kernel for WiFi scans through `iw`, and saying what to do when it refuses."""

import asyncio
import errno
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import TypedDict

from schemas.forms.readings import is_opted_out
from stream_app.errors import WayfixError
from stream_app.text import printable, some_of

SYSTEM_PATH = "/usr/local/sbin:/usr/sbin:/sbin"
"""Where distributions put `iw`, which Debian leaves out of an ordinary user's PATH."""
RADIOS = Path("/sys/class/ieee80211")
"""The kernel lists each WiFi radio here."""
TIMEOUT_S = 30
"""A scan of three bands takes up to 10 s. `iw` waits for ever if it misses the end of one."""
NO_RADIO = "This machine has no WiFi radio that Linux can use"

# `iw` escapes each character of a network's name that is not printable, so a name is one line.
# It prints WPS's texts as they came, but a radio that sends false ones could send any address.
_ACCESS_POINT = re.compile(r"^BSS ((?:[0-9a-f]{2}:){5}[0-9a-f]{2})", re.MULTILINE)
_DBM = re.compile(r"^\tsignal: (-[1-9]\d{0,2})(?:\.\S+)? dBm$", re.MULTILINE)
_QUALITY = re.compile(r"^\tsignal: \d+/100$", re.MULTILINE)
_AGE = re.compile(r"^\tlast seen: (\d{1,10}) ms ago$", re.MULTILINE)
_NAME = re.compile(r"^\tSSID: (.*)$", re.MULTILINE)
_INTERFACE = re.compile(r"^\tInterface (\S+)\n((?:\t\t.*\n)*)", re.MULTILINE)
_ERROR_NUMBER = re.compile(r"command failed: .* \(-(\d+)\)")


class WifiReading(TypedDict):
    mac: str
    rssi: int
    age_ms: int | None


class RadioError(WayfixError):
    """The radio cannot scan."""


class RadioBusyError(RadioError):
    """Another program is scanning or connecting, so a later try may work."""


class ScanForbiddenError(RadioError):
    """Starting a scan needs CAP_NET_ADMIN. Reading the results of the last one does not."""


def readings_in(output: str) -> list[WifiReading]:
    """An access point's own figures come before any text that it sent, so the first ones count."""
    _, *parts = _ACCESS_POINT.split(output)
    readings = []
    for address, details in zip(parts[::2], parts[1::2], strict=True):
        if (dbm := _DBM.search(details)) and not any(map(is_opted_out, _NAME.findall(details))):
            age_ms = int(age[1]) if (age := _AGE.search(details)) else None
            readings.append(WifiReading(mac=address, rssi=int(dbm[1]), age_ms=age_ms))
    if not readings and _QUALITY.search(output):
        raise RadioError("This radio's driver gives percentages and not dBm: use another adapter.")
    return readings


class Iw:
    def __init__(self) -> None:
        path = os.pathsep.join([*os.get_exec_path(), SYSTEM_PATH])
        if not (program := shutil.which("iw", path=path)):
            if not any(RADIOS.glob("*")):
                raise RadioError(f"{NO_RADIO}, and `iw`, which reads one, is not installed.")
            raise RadioError("Scanning needs `iw`: install it, as with `sudo apt install iw`.")
        self._program = program

    async def interface(self, wanted: str | None) -> str:
        """If none is wanted, the first that is a client, since an access point may not scan."""
        found = dict(_INTERFACE.findall(await self._run()))
        if not found:
            raise RadioError(f"{NO_RADIO}.")
        if wanted is None:
            return str(max(found, key=lambda name: "\t\ttype managed\n" in found[name]))
        if wanted not in found:
            names = some_of([*found], len(found))
            raise RadioError(f"There is no WiFi interface {printable(wanted)}, only {names}.")
        return wanted

    async def scan(self, interface: str) -> list[WifiReading]:
        return readings_in(await self._run(interface, "scan"))

    async def cached(self, interface: str) -> list[WifiReading]:
        """What the kernel has kept of other programs' scans."""
        return readings_in(await self._run(interface, "scan", "dump"))

    async def _run(self, *arguments: str) -> str:
        process = await asyncio.create_subprocess_exec(
            self._program, "dev", *arguments, stdout=PIPE, stderr=PIPE
        )
        try:
            streams = await asyncio.wait_for(process.communicate(), TIMEOUT_S)
        except TimeoutError:
            raise RadioError(f"`iw` has not answered in {TIMEOUT_S} s: try again.") from None
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
        output, complaint = (stream.decode(errors="replace") for stream in streams)
        if process.returncode or output.startswith("scan aborted!"):
            raise self._error(complaint, printable(arguments[0]) if arguments else "WiFi")
        return output

    def _error(self, complaint: str, interface: str) -> RadioError:
        if "nl80211 not found" in complaint:
            return RadioError(f"{NO_RADIO}.")
        number = int(found[1]) if (found := _ERROR_NUMBER.search(complaint)) else None
        if number in {errno.EBUSY, errno.EAGAIN} or not complaint:
            return RadioBusyError(f"{interface} stays busy with another program: try again.")
        if number in {errno.EPERM, errno.EACCES}:
            return ScanForbiddenError(
                "There is no permission to start a scan: run this with sudo, or let every user"
                f" control WiFi with `sudo setcap cap_net_admin+ep {self._program}`."
            )
        # Blocking a radio also takes its interface down, so either may be the cause.
        switch_on = f"`sudo rfkill unblock wifi` and `sudo ip link set {interface} up`"
        sentences: dict[int | None, str] = {
            errno.ENETDOWN: f"{interface} is down or blocked: switch it on, with {switch_on}.",
            errno.ERFKILL: f"{interface} is blocked: switch it on, with {switch_on}.",
            errno.ENODEV: f"The radio of {interface} has gone: plug it in again.",
            errno.EOPNOTSUPP: f"{interface} cannot scan in its mode: name another --interface.",
        }
        said = printable(complaint.strip().partition("\n")[0])
        return RadioError(sentences.get(number, f"`iw` has failed, and said: {said}"))
