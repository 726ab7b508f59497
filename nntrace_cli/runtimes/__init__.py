"""A module for each runtime, which says what its slices are: layers, phases, operators and inferences."""
