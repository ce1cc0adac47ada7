"""Fill these in, and copy this file to the board with main.py."""

WIFI_NAME = "your network"
WIFI_PASSWORD = ""
HOST = "192.0.2.10"  # The machine that runs `wayfix up --host 0.0.0.0`.
PORT = 8080
TOKEN = ""  # One with the scope `send`.
SITE = "default"
DEVICE_ID = ""  # If empty, the board's MAC address.
EVERY_S = 10
