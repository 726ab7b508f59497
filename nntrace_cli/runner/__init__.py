"""Recording repeats by running the user's command."""
