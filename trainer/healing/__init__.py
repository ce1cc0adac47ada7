"""Bringing a survey up to date with its site's access points, from newer scans."""
