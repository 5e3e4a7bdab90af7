"""The cost of two parts alone: an update's matrix products, and the pipe from a collector.

python -m benchmarks.parts
"""

import itertools
import multiprocessing
import threading
import time
import timeit

import numpy as np
import torch

from fastagents.system.plan import usable_cores

EPOCHS = 3
# name: the actor's widths from input to output, batch size, threads
NETWORKS = {
    "ball": ((8, 128, 128, 2), 64, 1),
    "car": ((8, 128, 128, 2), 1000, usable_cores()),
    "walker": ((243, 512, 512, 512, 39), 2048, usable_cores()),
}
BYTES_PER_STEP = {"ball": 100, "walker": 1350, "camera": 21250}
STEPS_PER_DELIVERY, DELIVERIES = 128, 200


def products_s(widths: tuple[int, ...], rows: int) -> float:
    """Times an agent step's products: one forward and two backward a layer, for actor and critic, in every epoch."""
    pairs = []
    for network in (widths, (*widths[:-1], 1)):
        for depth, (inputs, outputs) in enumerate(itertools.pairwise(network)):
            x, weight, gradient = torch.randn(rows, inputs), torch.randn(outputs, inputs), torch.randn(rows, outputs)
            pairs += [(x, weight.T), (x.T, gradient)] + ([(gradient, weight)] if depth else [])
    outs = [a @ b for a, b in pairs]

    def step() -> None:
        for (a, b), out in zip(pairs, outs, strict=True):
            torch.mm(a, b, out=out)

    return EPOCHS * min(timeit.repeat(step, number=1, repeat=20)) / rows


def pipe_s(size: int) -> float:
    """Measures the pipe's CPU time per agent step, at both ends together."""
    ours, theirs = multiprocessing.Pipe()
    delivery = np.ones((STEPS_PER_DELIVERY, size), np.uint8)

    def send() -> None:
        for _ in range(DELIVERIES):
            theirs.send(delivery)

    sender, began = threading.Thread(target=send), time.process_time()
    sender.start()
    for _ in range(DELIVERIES):
        ours.recv()
    sender.join()
    return (time.process_time() - began) / (DELIVERIES * STEPS_PER_DELIVERY)


def main() -> None:
    for name, size in BYTES_PER_STEP.items():
        print(f"{name}: the pipe takes {1e6 * pipe_s(size):.1f} µs of CPU a step")
    for name, (widths, rows, threads) in NETWORKS.items():
        torch.set_num_threads(threads)
        print(f"{name}: the matrix products take {1e6 * products_s(widths, rows):.1f} µs a step on {threads} thread(s)")


if __name__ == "__main__":
    main()
