"""Files that users keep: baselines, batch tables and exports."""
