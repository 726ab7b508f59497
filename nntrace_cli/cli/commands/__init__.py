"""A module for each command, which defines `command`. None imports pandas until it runs."""
