"""The command line. Each command is a thin module in `commands`, and calls only the public API."""
