"""Judges a candidate that draws its own mask, as with `tl.rand`, against a reference with PyTorch's dropout.

The two masks differ, so the reference is given the candidate's. That is read off the candidate's result on a fixed
input: an element is kept if its cell is nearer to the reference's with a mask of ones than with one of zeros. If the
results then agree on every input, the gradients must too, or the backward pass has another mask than the forward one.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from . import answers
from .errors import Undecided
from .interface import Draw, Interface
from .lowering.kernel import Kernel
from .lowering.registry import cells
from .lowering.values import Value, integer
from .probes import Point, Trials, Witness, as_scratch, copied, filled, flat, scratch_like, undone
from .program import Buffer, Programs, Step, steps_for
from .report import section

_MOST_DEVIATIONS = 4


def lone_mask(interface: Interface, programs: Sequence[Sequence[Step]]) -> Draw | None:
    """The one draw that only the reference uses, if that is a mask which may show in a result."""
    own, other = ({buffer for step in steps for buffer in step.buffers()} for steps in programs)
    match [draw for draw in interface.draws.values() if draw.buffer in own - other]:
        case [draw] if draw.chance is not None and draw.buffer.contents is None and _result(interface, draw.buffer):
            return draw
    return None


def _result(interface: Interface, mask: Buffer) -> Buffer | None:
    results = (each for name, each in interface.results.items() if each is not None and not name.startswith("grad_"))
    return next((each for each in results if each.elements == mask.elements and each.dtype.is_floating_point), None)


def _inputs(interface: Interface) -> list[Buffer]:
    roles = {buffer: (buffer.declaration or {}).get("role") for buffer in interface.declared.values()}
    return [each for each, role in roles.items() if role in ("in", "consumed") and each.contents is None]


def _reading(trials: Trials, mask: Buffer) -> list[Step]:
    """Steps that store the candidate's mask. Whatever they store, the reference is right with it."""
    result, drawn = _result(trials.interface, mask), {draw.buffer for draw in trials.interface.draws.values()}
    assert result is not None
    floats = [each for each in _inputs(trials.interface) if each.dtype.is_floating_point and each not in drawn]
    fixed = [step for each in floats for step in cells(flat(each), lambda k: integer(k.index[0]) % 2 + 1)]
    steps, outcomes = [], [scratch_like(result) for _ in range(3)]
    for side, bit, outcome in zip(("reference", "reference", "candidate"), (0, 1, 0), outcomes, strict=True):
        run = steps_for([result], trials.sides[side], and_checks=False)
        steps += undone([*fixed, *filled(mask, bit), *run, *copied(result, outcome)], but=[mask])

    def is_kept(k: Kernel) -> Value:
        dropped, kept, actual = (k.element(flat(each)) for each in outcomes)
        return (actual - kept).apply("abs") < (actual - dropped).apply("abs")

    return [*steps, *cells(flat(mask), is_kept)]


def _share_kept(trials: Trials, mask: Buffer, reading: Sequence[Step]) -> float:
    """With the candidate's usual draws, and 1 for any other seed."""
    values = {each.name: (1.0, dict[int, float]()) for each in _inputs(trials.interface)}
    for draw in trials.interface.draws.values():
        if draw.buffer.name in values and draw.usual_values is not None:
            values[draw.buffer.name] = 0, dict(enumerate(draw.usual_values.tolist()))

    def count(k: Kernel) -> Value:
        return k.sum([mask.elements], lambda i: (k.load(flat(mask), i).to(torch.float64), 1))

    return Point(trials, values).value(reading, count, mask) / mask.elements


def judged(trials: Trials, draw: Draw) -> answers.Judgement:
    mask, chance, vary = draw.buffer, draw.chance, trials.vary
    assert chance is not None
    reading = _reading(trials, mask)

    def masked(sides: Programs) -> Programs:
        return {**sides, "reference": [*reading, *sides["reference"]]}

    both = replace(trials, sides=masked(trials.sides), vary=vary and (lambda choices: masked(vary(choices))))
    gradients = [each for name, each in trials.interface.results.items() if each and name.startswith("grad_")]
    with as_scratch([mask, *gradients]):
        report = trials.compare(both.sides)
    if report.verdict == "inequivalent":
        if Witness(trials, report).never_matches(trials.sides["reference"], {mask: {}}):
            return report, []
        raise Undecided(f"{mask.line}: the candidate draws its own mask, and none was found that gives its results")
    if not report:
        return report, []
    notes: list[str] = []
    with as_scratch([mask]):
        if gradients and (report := trials.compare(both.sides)).verdict == "inequivalent":
            report, notes = answers.judged(both, report)
            if report.verdict == "inequivalent":
                report.text += section("Dropout", ["The reference has the mask of the candidate's forward pass."])
        if not report:
            return report, []
        kept = _share_kept(trials, mask, reading)
    if abs(kept - chance) > _MOST_DEVIATIONS * math.sqrt(chance * (1 - chance) / mask.elements):
        raise Undecided(f"{mask.line}: the reference keeps {chance:.0%} of the elements, and the candidate {kept:.0%}")
    what = "its results and gradients are" if gradients else "its results are"
    note = f"the candidate draws its own mask, with which {what} the reference's; it keeps {kept:.0%} of the elements"
    return report, [f"{mask.line}: {note}, and its randomness is not checked further", *notes]
