"""Showing results: terminal, JSON, CSV, Markdown, JUnit, HTML and exported files."""
