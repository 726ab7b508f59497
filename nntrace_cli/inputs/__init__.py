"""From what the user names to attributed traces and profiles."""
