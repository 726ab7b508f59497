"""Plumbing that knows nothing of traces: errors, files, settings, text and parallel work."""
