"""Answers, as data: statistics, findings, comparisons, budgets and trends."""
