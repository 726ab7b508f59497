"""Threads, as (pid, tid)."""

APP, APP_2, WORKER, WORKER_2 = (1, 1), (1, 2), (1, 20), (1, 21)
DRIVER, DRIVER_2, DRIVER_3, DRIVER_4 = (70, 71), (70, 72), (70, 73), (70, 74)
OTHER, OTHER_2 = (30, 30), (40, 40)
