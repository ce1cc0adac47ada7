"""`wayfix scan`: this machine's own WiFi scans, printed or sent to the API."""
