"""A writer's sign of life: an empty object that it writes again and again. Only vacuum looks at it."""

import threading
from contextlib import suppress

from rollscope.buckets import BucketError
from rollscope.store.bucket.objects import BucketStorage
from rollscope.store.manifest import WRITERS

RENEWED_EVERY_S = 60.0
# Vacuum takes a writer for dead after this long a silence. If it is wrong, the writer loses only time.
LAPSES_AFTER_S = 3600.0


def lease_name(token: str) -> str:
    return f"{WRITERS}/{token}.lease"


class Lease:
    def __init__(self, storage: BucketStorage, token: str) -> None:
        self._storage = storage
        self._name = lease_name(token)
        self._ended = threading.Event()
        storage.put(self._name, b"")
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._renewer.start()

    def end(self) -> None:
        self._ended.set()
        self._renewer.join()
        self._storage.delete([self._name])

    def _renew(self) -> None:
        while not self._ended.wait(RENEWED_EVERY_S):
            with suppress(BucketError):
                self._storage.put(self._name, b"")
