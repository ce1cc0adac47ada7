"""Stands in for an ESP32's radio, under MicroPython's Unix port. Its first join fails."""

STA_IF = 0


class WLAN:
    def __init__(self, _interface):
        self.scans = self.joins = 0

    def active(self, _is_on):
        pass

    def config(self, _name):
        return b"\x00\x00\x5e\x00\x53\xff"

    def connect(self, _name, _password):
        self.joins += 1
        if self.joins == 1:
            raise OSError("Wifi Internal Error")

    def isconnected(self):
        return self.joins > 1

    def scan(self):
        self.scans += 1
        if self.scans > 3:
            raise SystemExit
        return [
            (b"ward", b"\x00\x00\x5e\x00\x53\x01", 1, -40 - self.scans, 3, False),
            (b"home_nomap", b"\x00\x00\x5e\x00\x53\x02", 6, -70, 3, False),
        ]
