"""The public API: each command is one call here. `nntrace_cli` exports these names, and imports them on first use."""
