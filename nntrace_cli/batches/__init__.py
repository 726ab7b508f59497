"""Many traces in one table. Workers import this package, so it imports nothing itself."""
