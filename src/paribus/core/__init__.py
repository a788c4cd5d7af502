"""Errors, notes, random streams, compilation and parallel work."""
