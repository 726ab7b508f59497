"""Attribution, statistics, comparison and budgets. Nothing here knows a format or a runtime."""
