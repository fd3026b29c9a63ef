"""Worker processes. One that dies takes only its own point with it."""

import ctypes
import glob
import multiprocessing
import os
import re
import signal
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from ..errors import InputError, Undecided, line_of_error
from ..options import Options, folder_for_queries
from ..report import unchecked
from .space import Point, key_of
from .targets import Result, Target

_PR_SET_PDEATHSIG = 1
_BLOATED_BYTES = 2 << 30


def gpus() -> list[str]:
    """Found without starting CUDA, which would not survive a fork."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [name for name in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if name not in ("", "-1", "NoDevFiles")]
    return [str(number) for number in range(len(glob.glob("/dev/nvidia[0-9]*")))]


def _memory() -> int:
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        return megabytes << 20
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in glob.glob("/sys/fs/cgroup/memory.max") + glob.glob("/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with open(file) as stream:
            limits += [int(text) for text in stream.read().split() if text.isdigit()]
    return min(limits)


def _unknown(reason: object) -> Result:
    """A message may hold a file name that is not UTF-8."""
    return unchecked("unknown", str(reason).encode(errors="backslashreplace").decode()).data


def _answer(target: Target, point: Point, options: Options, survey: bool) -> Result:
    if folder := folder_for_queries(options):
        options = options | {"explain": folder / re.sub(r"[^\w=.-]+", "_", key_of(point))}
    try:
        return target.run(point, options, survey)
    except Undecided as reason:
        return _unknown(reason)
    except MemoryError:
        return _unknown("the machine ran out of memory")
    except InputError as error:
        return _unknown(error) | {"error": True}
    except Exception as error:
        cause = f"{line_of_error(error) or 'kerneq'}: {type(error).__name__}: {error}"
        return _unknown(cause) | {"error": True}


def _serve(pipe: Connection, target: Target, options: Options, gpu: str | None, parent: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # As an interrupt, it lets the check end its compiler.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.dup2(2, 1)
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while os.getppid() == parent:
            point, survey = pipe.recv()
            pipe.send(_answer(target, point, options, survey))


@dataclass
class _Worker:
    process: BaseProcess
    pipe: Connection

    def stop(self) -> None:
        self.process.terminate()
        self.process.join(3)
        self.process.kill()
        self.process.join()
        self.pipe.close()


class Pool:
    def __init__(self, target: Target, options: Options, workers: int | None) -> None:
        """By default there is a worker for each GPU, or else for each core."""
        cores = len(os.sched_getaffinity(0))
        self._gpus = [] if options.get("backend") == "cpu" else gpus()
        count = workers or len(self._gpus) or cores
        shares: Any = {"threads": max(cores // count, 1), "max_memory": _memory() * 3 // 4 // count, "progress": None}
        self._target, self._options = target, shares | options
        self._workers: list[_Worker | None] = [None] * count

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        for slot in range(len(self._workers)):
            self._retire(slot)

    def __len__(self) -> int:
        return len(self._workers)

    def _retire(self, slot: int) -> None:
        if (worker := self._workers[slot]) is not None:
            worker.stop()
        self._workers[slot] = None

    def _worker(self, slot: int) -> _Worker:
        if (worker := self._workers[slot]) is None:
            ours, theirs = multiprocessing.Pipe()
            gpu = self._gpus[slot % len(self._gpus)] if self._gpus else None
            arguments = theirs, self._target, self._options, gpu, os.getpid()
            process = multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
            process.start()
            theirs.close()
            worker = self._workers[slot] = _Worker(process, ours)
        return worker

    def run(self, points: Iterable[Point], survey: bool = False) -> Iterator[tuple[Point, Result]]:
        """In the order that they finish. It must be read to its end, or the pool be left."""
        pending = deque((point, False) for point in points)
        busy: dict[Connection, tuple[int, Point, bool]] = {}

        def hand_out() -> None:
            for slot in sorted(set(range(len(self))) - {slot for slot, _, _ in busy.values()})[: len(pending)]:
                point, is_retry = pending.popleft()
                pipe = self._worker(slot).pipe
                with suppress(ConnectionError):
                    pipe.send((point, survey))
                busy[pipe] = slot, point, is_retry

        hand_out()
        while busy:
            pipe: Any = wait(list(busy))[0]
            slot, point, is_retry = busy.pop(pipe)
            result, crashed = self._collect(slot)
            # A signal for the whole sweep may reach a worker first, so only a second death is the point's fault.
            if crashed and not is_retry:
                pending.appendleft((point, True))
            hand_out()
            if not crashed or is_retry:
                yield point, result

    def _collect(self, slot: int) -> tuple[Result, bool]:
        worker = self._worker(slot)
        try:
            result: Result = worker.pipe.recv()
        except (EOFError, OSError):
            worker.process.join(3)
            code = worker.process.exitcode or 0
            self._retire(slot)
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            memory = "; it may have run out of memory" * (code == -signal.SIGKILL)
            return _unknown(f"the check crashed ({cause}){memory}"), True
        # Work that ignored its limit goes on in the worker, and memory that was freed may not go back.
        if "limit" in result.get("reason", "") or result["stats"]["peak_memory_bytes"] > _BLOATED_BYTES:
            self._retire(slot)
        return result, False
