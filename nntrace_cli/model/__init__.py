"""The data that passes between the stages: a timeline, its annotation, and its profile."""
