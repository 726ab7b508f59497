"""Arithmetic on numpy columns of millions of rows. Nothing here knows about traces."""
