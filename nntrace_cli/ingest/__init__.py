"""Reading any trace file into a `Timeline`."""
