"""Work that answering must not wait for."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context


class BackgroundJob:
    """Runs `job` after each `wake`. Wakes that come while it runs are served by one more run."""

    def __init__(self, job: Callable[[], None]) -> None:
        self.failure: str | None = None
        """Why the last run failed, if it did."""
        self._job = job
        self._is_wanted = threading.Event()
        self._running = threading.Lock()
        self._is_stopped = False
        # The context holds the wording of messages, which a new thread would lose.
        self._thread = threading.Thread(target=copy_context().run, args=[self._serve], daemon=True)

    def start(self) -> None:
        self._thread.start()
        self.wake()

    def wake(self) -> None:
        self._is_wanted.set()

    def stop(self) -> None:
        """Let the run in progress end, and start no other."""
        self._is_stopped = True
        self.wake()
        self._thread.join()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Wait for the run in progress, and start none within the block."""
        with self._running:
            yield

    def _serve(self) -> None:
        while self._is_wanted.wait() and not self._is_stopped:
            with self._running:
                self._is_wanted.clear()
                self._run_once()
            if self._is_stopped:
                return

    def _run_once(self) -> None:
        try:
            self._job()
        except Exception as error:  # Answering must go on, whatever became of the job.
            logging.getLogger(__name__).debug("A background job failed.", exc_info=True)
            self.failure = str(error) or type(error).__name__
        else:
            self.failure = None
