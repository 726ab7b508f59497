"""A trace as a timeline that Perfetto's UI opens and nntrace reads back."""
