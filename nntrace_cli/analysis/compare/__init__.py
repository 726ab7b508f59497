"""Comparing recordings: samples, baselines, and telling change from noise."""
