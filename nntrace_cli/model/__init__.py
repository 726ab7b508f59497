"""What every stage shares: the timeline, the vocabulary, diagnostics, errors and column arithmetic."""
