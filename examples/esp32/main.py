"""A Wayfix tag for an ESP32 with MicroPython: it scans, and posts what it hears."""

import binascii
import json
import socket
import time

import config
import network

MAX_WAITING = 20  # Scans kept while the server is out of reach. The oldest go first.
TIMEOUT_S = 15
FINAL_STATUSES = (202, 400, 413)  # After any other, sending the scans again may work.

radio = network.WLAN(network.STA_IF)


def address(raw: bytes) -> str:
    return binascii.hexlify(raw, ":").decode()


def scan() -> dict:
    # A network's owner opts out of positioning by ending its name with _nomap.
    heard = {
        address(bssid): rssi
        for name, bssid, _channel, rssi, *_ in radio.scan()
        if not name.endswith(b"_nomap")
    }
    device_id = config.DEVICE_ID or address(radio.config("mac"))
    return {"device_id": device_id, "site": config.SITE, "wifi": heard}


def join() -> None:
    if not radio.isconnected():
        radio.connect(config.WIFI_NAME, config.WIFI_PASSWORD)
        for _ in range(TIMEOUT_S * 10):
            if radio.isconnected():
                return
            time.sleep_ms(100)
        radio.disconnect()  # The radio cannot scan while it is still trying.
        raise OSError("cannot join the network")


def post(body: bytes) -> int:
    """Returns the reply's status."""
    lines = [
        "POST /v1/scans HTTP/1.0",
        f"Host: {config.HOST}:{config.PORT}",
        f"Authorization: Bearer {config.TOKEN}",
        f"Content-Length: {len(body)}",
    ]
    connection = socket.socket()
    try:
        connection.settimeout(TIMEOUT_S)
        connection.connect(socket.getaddrinfo(config.HOST, config.PORT)[0][-1])
        connection.write("\r\n".join(lines).encode() + b"\r\n\r\n" + body)
        head, _, reply = connection.read().partition(b"\r\n\r\n")
    finally:
        connection.close()
    if not head:
        raise OSError("no reply")
    print(reply.decode())
    return int(head.split()[1])


def main() -> None:
    radio.active(True)
    waiting = []
    while True:
        try:
            waiting = waiting[1 - MAX_WAITING :] + [(time.ticks_ms(), scan())]
            join()
            # The board has no clock, so it says how long ago each scan was taken.
            for taken, one in waiting:
                one["age_ms"] = time.ticks_diff(time.ticks_ms(), taken)
            if post(json.dumps([one for _, one in waiting]).encode()) in FINAL_STATUSES:
                waiting = []
        except OSError as error:
            print("Keeping", len(waiting), "scans for later:", error)
        time.sleep(config.EVERY_S)


main()
