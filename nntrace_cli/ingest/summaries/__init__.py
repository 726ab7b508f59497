"""Reading the files of profilers that keep no timeline into a `SummaryFile`."""
