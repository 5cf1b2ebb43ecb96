"""Recordings, traces and process memory that the tests write, so that every answer is known."""
