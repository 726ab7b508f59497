"""Budgets: the file, measuring what it selects, judging it, and proposing a first one."""
