"""nntrace: where the time went, what changed, and whether the build may ship."""
