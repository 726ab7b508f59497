"""."""

from concurrent.futures import ThreadPoolExecutor


class InProcess:
    """Stands in for the pool where workers are not the subject, since each takes a second to start."""

    def __init__(self, workers, environment):
        executor = ThreadPoolExecutor(1)
        self.submit, self.close = executor.submit, executor.shutdown
        self.workers, self.has_died, self.recover = lambda: 1, lambda future: False, lambda: None
