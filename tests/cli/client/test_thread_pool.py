"""Interrupting a parallel loop."""

import signal
import threading
import time

import pytest

from goldlog.cli.client.thread_pool import run_in_threads


def test_signal_delivered_to_worker_thread_stops_remaining_items():
    stop_event, processed_items = threading.Event(), []

    def process_item(item):
        processed_items.append(item)
        time.sleep(0.2)  # The main thread is then blocked.
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        stop_event.wait(3)

    with pytest.raises(KeyboardInterrupt):
        run_in_threads(process_item, "ab", 1, stop_event)

    assert processed_items == ["a"]
