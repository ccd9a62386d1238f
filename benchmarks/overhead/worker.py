"""One arm in a process of its own. It measures one batch of runs whenever it is asked to."""

import contextlib
import functools
import gc
import multiprocessing
import random
import site
import time
from typing import NamedTuple

from benchmarks.overhead import arms, workloads


class Sample(NamedTuple):
    """For one run."""

    cpu: float
    spans: float
    size: float


def measurer(arm, address):
    encoder, flush = arms.switch_on(arm)
    agents = functools.cache(lambda workload: workloads.build(workload, address))

    def measure(name, asynchronous, seed):
        workload, rng = workloads.WORKLOADS[name], random.Random(seed)
        agent = agents(workload)
        scripts = [workloads.Script(workload, rng) for _ in range(workload.runs)]
        encoder.spans = encoder.size = 0
        # What is loaded so far would make a rare full collection outweigh a batch.
        gc.collect()
        gc.freeze()
        started = time.process_time()  # Of all threads.
        for script in scripts:
            workloads.run(agent, workload, script, asynchronous)
        flush()
        cpu = time.process_time() - started
        return Sample(*(each / workload.runs for each in (cpu, encoder.spans, encoder.size)))

    return measure


def _serve(pipe, arm, address, peers):
    if arm.tracer in arms.PEERS:
        site.addsitedir(peers)
    measure = measurer(arm, address)
    with contextlib.suppress(EOFError):  # No more questions.
        while True:
            pipe.send(measure(*pipe.recv()))


class Worker:
    def __init__(self, arm, address, peers):
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(theirs, arm, address, peers), daemon=True
        )
        self._process.start()
        theirs.close()

    def measure(self, name, asynchronous, seed):
        self._pipe.send((name, asynchronous, seed))
        return self._pipe.recv()
