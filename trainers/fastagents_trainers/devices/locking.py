"""One thread at a time trains on a GPU: a CUDA capture excludes others' random numbers, and MPS has one queue."""

import contextlib
import threading
from collections.abc import Iterator

import torch

from fastagents_comms.errors import UserError

turn_on_the_gpu = threading.RLock()


@contextlib.contextmanager
def using(device: torch.device) -> Iterator[None]:
    """Waits for this thread's turn, makes the device current, and explains a lack of memory on it."""
    if device.type == "cpu":
        yield
        return
    try:
        with turn_on_the_gpu, torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext():
            yield
    except RuntimeError as error:
        if not any(sign in str(error).lower() for sign in ("out of memory", "alloc_failed")):
            raise
        raise UserError(
            f"The GPU ({device}) ran out of memory. Lower batch_size, then buffer_size, hidden_units or the size of "
            "camera sensors; or close other programs that use it, or give --torch-device cpu."
        ) from None
