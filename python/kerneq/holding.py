"""Runs a check whose sides are in Python: apart if it has limits, and else in the caller's own process.

Only a process can be stopped in the middle of `time.sleep`, a NumPy call or a large allocation. The price is that what
the sides do to Python's objects is lost with that process.
"""

import sys
from collections.abc import Callable
from functools import partial

from . import _native
from .errors import Undecided
from .options import Session
from .outcomes import Outcome, Result
from .report import Report, unchecked


def held(session: Session, work: Callable[[], Report], has_own_tensors: bool = False) -> Report:
    try:
        return apart(session, work, _detached, has_own_tensors)
    except Undecided as reason:
        report = unchecked("unknown", str(reason))
        report.data["stats"]["seconds"]["total"] = session.seconds()
        return report


def apart(
    session: Session,
    work: Callable[[], Result],
    detach: Callable[[Result], Result] = lambda x: x,
    has_own_tensors: bool = False,
) -> Result:
    """Raises `Undecided` at a limit. `detach` makes a result fit to leave its process."""
    try:
        with session.limits.in_force():
            # A fork could not read the real tensors of a GPU.
            needs_gpu = not has_own_tensors and _native.has_started_cuda()
            if session.limits.is_held() or not session.has_limits() or needs_gpu:
                return work()
            return _in_fork(session, lambda: detach(work()))
    finally:
        session.show("")


def _in_fork(session: Session, work: Callable[[], Result]) -> Result:
    from . import warming
    from .internals import compilations

    warming.warm_up(session)
    before = len(sys.modules)
    (result, news), imported = session.limits.run_apart(
        lambda: (compilations.with_news(work), warming.imported_since(before)), "capture"
    )
    compilations.announce(news)
    warming.follow(imported, session)
    return result


def _detached(report: Report) -> Report:
    """The sides stay behind, so the test that replays them is written now."""
    can_replay = report._replay is not None and report.exit_code == 1
    report._replay = partial(_written, Outcome.of(report.replay_test)) if can_replay else None
    return report


def _written(test: Outcome[str], _: Report) -> str:
    return test.again()
