"""Drives the HTML page in Chromium, and compares it with the reports."""
