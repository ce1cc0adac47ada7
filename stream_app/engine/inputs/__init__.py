"""Scans as arrays: access points' names become columns, and readings sparse rows."""
