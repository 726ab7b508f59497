"""What each command shows, as a document, as JSON and as one table."""
