"""Histories of a batch table, and the steps in them."""
