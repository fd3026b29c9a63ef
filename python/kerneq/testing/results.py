"""What became of one test, in a form that can pass between processes."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from .. import outcomes


class Outcome(StrEnum):
    EQUIVALENT = "equivalent"
    SAFE = "safe"
    FIXED_INPUTS = "fixed inputs"
    NO_KERNEL = "no kernel"
    INEQUIVALENT = "inequivalent"
    UNSTABLE = "unstable"
    UNSAFE = "unsafe"
    RAISED = "raised"
    UNKNOWN = "unknown"

    @property
    def is_failure(self) -> bool:
        return self in (Outcome.INEQUIVALENT, Outcome.UNSTABLE, Outcome.UNSAFE)


MEANINGS = {
    Outcome.EQUIVALENT: "each comparison holds, for every value of the random tensors",
    Outcome.SAFE: "nothing is compared, and no launch has a fault",
    Outcome.FIXED_INPUTS: "passed, but no input is random, so that is only for the test's own numbers",
    Outcome.NO_KERNEL: "passed, and launched no kernel",
    Outcome.INEQUIVALENT: "a comparison fails on the input that is shown",
    Outcome.UNSTABLE: "the kernel overflows, or loses its accuracy, where its reference does not",
    Outcome.UNSAFE: "a race, a bad address or a use of uninitialised memory",
    Outcome.RAISED: "another assertion fails, whatever the input",
    Outcome.UNKNOWN: "no verdict",
}


@dataclass
class Result:
    outcome: Outcome
    text: str = ""
    reason: str | None = None
    report: dict[str, Any] | None = None
    """The JSON of the check."""
    kernels: dict[str, str] = field(default_factory=dict)
    """The file and the name of each kernel that was launched, by a digest of its code."""
    seconds: float = 0
    uses_gpu: bool = True
    raised: outcomes.Outcome[None] | None = None

    @staticmethod
    def unknown(reason: str) -> "Result":
        return Result(Outcome.UNKNOWN, f"unknown: {reason}\n", reason)

    def as_json(self) -> dict[str, Any]:
        return {
            "outcome": self.outcome.value,
            "reason": self.reason,
            "seconds": self.seconds,
            "kernels": self.kernels,
            "text": self.text,
            "report": self.report,
        }
