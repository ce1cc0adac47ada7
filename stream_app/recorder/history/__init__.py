"""What a device's positions mean. It knows no database and no clock, so a replay gives the same."""
