"""Worker processes, and their shares of the machine. One that dies takes only its own point with it.

A worker never gets stuck itself: it runs each point apart (see `limits`), and is free to end it at a limit or a signal.
"""

import ctypes
import multiprocessing
import os
import re
import signal
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Protocol

from .. import _native
from ..errors import InputError, Undecided, line_of_error
from ..options import Options, folder_for_queries
from ..report import unchecked
from . import resources
from .space import Point, key_of
from .targets import Result

_PR_SET_PDEATHSIG = 1
_CRASH = "the check crashed"
_ENDING_SECONDS = 3


class Work(Protocol):
    def run(self, point: Point, options: Options, survey: bool = False) -> Result: ...


def _unknown(reason: object) -> Result:
    """A message may hold a file name that is not UTF-8."""
    return unchecked("unknown", str(reason).encode(errors="backslashreplace").decode()).data


def _answer(target: Work, point: Point, options: Options, survey: bool) -> Result:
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


def _serve(pipe: Connection, target: Work, options: Options, gpu: str | None, parent: int) -> None:
    # However the sweep ends, and even if its whole group is killed, this gets a SIGTERM and can clear up.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    os.setpgid(0, 0)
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
        self.process.join(_ENDING_SECONDS)
        self.process.kill()
        self.process.join()
        self.pipe.close()


def _usual_count(options: Options, gpus: list[str]) -> int:
    """Only the CUDA back end needs a GPU for each worker. The others seldom use one, and can share it."""
    count = len(gpus) if options.get("backend") == "cuda" and gpus else resources.cores()
    if limit := _native.parse_size(str(options.get("max_memory") or "")):
        count = min(count, resources.memory() // limit)
    return max(count, 1)


class Pool:
    def __init__(self, target: Work, options: Options, workers: int | None, points: int | None = None) -> None:
        """With fewer `points` than workers, each gets a larger share."""
        gpus = resources.gpus()
        count = workers or _usual_count(options, gpus)
        count = min(count, points or count)
        # A job that was granted no GPU may still see those of other jobs.
        none = "" if resources.is_in_a_job() and options.get("backend") != "cuda" else None
        self._gpus: Sequence[str | None] = gpus or [none]
        self._options: Options = options | {
            "threads": options.get("threads") or max(resources.cores() // count, 1),
            "max_memory": options.get("max_memory") or resources.memory() * 3 // 4 // count,
            "progress": None,
        }
        self._target = target
        self._workers: list[_Worker | None] = [None] * count

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        # They all clear up at once.
        for worker in filter(None, self._workers):
            worker.process.terminate()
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
            gpu = self._gpus[slot % len(self._gpus)]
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
            self._retire(slot)
            code = worker.process.exitcode or 0
            result = _unknown(f"{_CRASH} ({signal.strsignal(-code) if code < 0 else f'exit code {code}'})")
        return result, result.get("reason", "").startswith(_CRASH)
