"""Taking scans from an MQTT broker."""
