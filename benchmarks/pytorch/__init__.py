"""PyTorch programs that do the work of the original models, as yardsticks for speed. They learn nothing useful."""

import time
from collections.abc import Callable

import torch


def timed(job: Callable[[], object], autocast: bool = False) -> float:
    started = time.perf_counter()
    with torch.autocast(torch.get_default_device().type, torch.bfloat16, enabled=autocast):
        job()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started
