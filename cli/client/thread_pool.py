"""A cancellable parallel loop for paid work. Each task records its own result, so an interruption loses none."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from threading import Event, Lock

from goldlog.projections.errors import Refused

MAX_JOB_COUNT = 256
SIGNAL_POLL_SECONDS = 0.1
"""A signal that the kernel delivers to a worker thread does not wake the main thread, which runs its handler."""

JobProgressCallback = Callable[[int, int, str], None]
"""Called with the completed task count, the total task count, and a description of the last result."""


def validate_job_count(job_count: int) -> None:
    """Raise `Refused` unless `job_count` is from 1 to `MAX_JOB_COUNT`."""
    if not 1 <= job_count <= MAX_JOB_COUNT:
        raise Refused("invalid", f"--jobs is {job_count}, and must be from 1 to {MAX_JOB_COUNT}.")


def run_in_threads[T](
    process_item: Callable[[T], None], items: Iterable[T], thread_count: int, stop_event: Event
) -> None:
    """Call `process_item` on `items` in order, on `thread_count` threads, until `stop_event` is set.

    An exception or Ctrl-C sets `stop_event`, and is raised after the calls in progress have returned.
    """
    pending_items, lock, start_event = iter(items), Lock(), Event()

    def get_next_item() -> T | None:
        with lock:
            return next(pending_items, None)

    def run_worker() -> None:
        start_event.wait()  # The pool does not join a thread if Ctrl-C interrupts the `submit` that starts it.
        while not stop_event.is_set() and (item := get_next_item()) is not None:
            process_item(item)

    with ThreadPoolExecutor(thread_count) as pool:
        try:
            futures = {pool.submit(run_worker) for _ in range(thread_count)}
            start_event.set()
            while futures:
                done_futures, futures = wait(futures, SIGNAL_POLL_SECONDS, FIRST_EXCEPTION)
                for future in done_futures:
                    future.result()
        except BaseException:
            stop_event.set()
            start_event.set()
            raise
