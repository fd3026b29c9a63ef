"""Judges sides that differ, where the reference has more than one right answer: at a tie, or at a kink.

A pass needs shares (see `lowering.choices`) with which the reference equals the candidate on every input. They are
guessed from the witnesses so far, and each guess is checked in full. A failure needs a witness at which no shares at
all give what the candidate does. With neither, the verdict is `unknown`.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from .errors import Undecided
from .lowering.choices import Choices, Kind, Site
from .probes import Free, Trials, Witness, copied, fitting, undone
from .program import Buffer, Step, row_major, steps_for
from .report import Report, section

Judgement = tuple[Report, list[str]]
"""With the assumptions to add to a pass."""

_MOST_GUESSES = 8
_LARGEST_DENOMINATOR = 20
_MOST_CELLS_AT_ONCE = 256


def orders_taken(choices: Choices) -> list[str]:
    """For a candidate, whose sites are not varied."""
    taken = "is taken to put equal elements in the order of their positions, which PyTorch does not promise"
    return [f"{site.line}: {site.name} {taken}" for site in choices.met]


def _described(site: Site, share: float | None) -> str:
    """None stands for positions that are taken from the candidate."""
    if site.kind is Kind.ORDER:
        how = "as the candidate does" if share is None else f"from the {'last' if share > 0.5 else 'first'} position on"
        return f"{site.line}: {site.name} may give any valid answer at a tie, and takes equal elements {how}"
    assert share is not None
    if site.kind is Kind.SPLIT:
        whom = "the first" if share < 1 / 3 else "the last" if share > 2 / 3 else "all alike"
        taken = f"at a tie, {site.name} passes its gradient to {whom} of the equal elements"
    else:
        mixture = f"{share:g} of the way from the left one to the right one"
        taken = f"that of {site.name} is {({0: 'the left one', 1: 'the right one'}).get(share, mixture)}"  # type: ignore[call-overload]
    return f"{site.line}: a derivative at a kink may be any subgradient, and {taken}"


def _used(wanted: Sequence[Buffer], steps: Sequence[Step]) -> set[Buffer]:
    return {buffer for step in steps_for(wanted, steps, and_checks=False) for buffer in step.buffers()}


class _Search:
    def __init__(self, trials: Trials) -> None:
        assert trials.vary is not None
        self._trials, self._vary = trials, trials.vary
        self._results = [each for each in trials.interface.results.values() if each is not None and each.elements]
        self._free = Choices(free=None)
        sides = self._vary(self._free)
        # In a test, a site that the kernels get their input from is no part of the reference.
        compared = list(trials.interface.declared.values())
        own, shared = (_used(compared, sides[side]) for side in ("reference", "candidate"))
        self.sites = [site for site, buffer in self._free.buffers.items() if buffer in own - shared]
        if own & shared & set(self._free.buffers.values()):
            self._free = Choices(free=self.sites)
            sides = self._vary(self._free)
        self._free_steps = sides["reference"]
        self._witnesses: list[Witness] = []

    def _bounds(self, choices: Choices) -> Free:
        """Positions need none, since wrong ones are replaced."""
        buffers = [choices.buffers[site] for site in self.sites]
        return {each: {"min": 0, "max": 1} if each.dtype.is_floating_point else {} for each in buffers}

    def _compare(self, reference: Sequence[Step]) -> Report:
        return self._trials.compare({"reference": reference, "candidate": self._trials.sides["candidate"]})

    def _is_refuted_by(self, report: Report) -> bool:
        witness, steps, free = Witness(self._trials, report), self._free_steps, self._bounds(self._free)
        self._witnesses.append(witness)
        used = _used([witness.tensor], steps)
        sites = [site for site in self.sites if self._free.buffers[site] in used]
        if not sites or (len(self._witnesses) == 1 and witness.is_unaffected(steps, free)):
            return True
        tensors = self._results
        if any(site.is_differentiated for site in self.sites):
            tensors = [each for each in tensors if not each.dtype.is_floating_point]
        is_small = sum(each.elements for each in tensors) <= _MOST_CELLS_AT_ONCE
        if witness.tensor.dtype.is_floating_point and any(site.is_differentiated for site in sites):
            return len(self._witnesses) > 1 and witness.is_unaffected(steps, free)
        if witness.never_matches(steps, free) or witness.never_matches_around(steps, free, tensors if is_small else []):
            where = [f"{site.line}: {site.name}" for site in sites]
            report.text += section("No valid answer at a tie, and no subgradient at a kink, explains this", where)
            return True
        return len(self._witnesses) > 1 and witness.is_unaffected(steps, free)

    def _guesses(self) -> Iterator[tuple[Sequence[Step], Mapping[Site, float | None]]]:
        """References that are right, each with its shares."""
        uniform = Choices(free=self.sites, is_uniform=True)
        steps, tried = self._vary(uniform)["reference"], list[dict[Site, float]]()
        while len(tried) < _MOST_GUESSES and (found := fitting(self._witnesses, steps, self._bounds(uniform))):
            fractions = {site: Fraction(found[uniform.buffers[site]]) for site in self.sites}
            shares = {site: float(each.limit_denominator(_LARGEST_DENOMINATOR)) for site, each in fractions.items()}
            if shares in tried:
                break
            tried.append(shares)
            yield self._vary(Choices(shares))["reference"], shares
        yield from self._following_candidate(tried[-1] if tried else {})

    def _following_candidate(
        self, shares: Mapping[Site, float]
    ) -> Iterator[tuple[Sequence[Step], Mapping[Site, float | None]]]:
        """Where positions are a result, the reference can run the candidate first, and take those that are right."""
        for result in self._results:
            if result.dtype.is_floating_point or result.strides != row_major(result.shape):
                continue
            orders = [site for site in self.sites if site.kind is Kind.ORDER]
            for site in orders:
                if self._free.buffers[site].elements == result.elements:
                    choices = Choices(shares, [site])
                    steps = self._vary(choices)["reference"]
                    first = steps_for([result], self._trials.sides["candidate"], and_checks=False)
                    yield [*undone([*first, *copied(result, choices.buffers[site])]), *steps], {**shares, site: None}

    def judged(self, report: Report) -> Judgement:
        if not self.sites or self._is_refuted_by(report):
            return report, []
        doubt = "no choice among them was found that explains every difference"
        for reference, shares in self._guesses():
            if report := self._compare(reference):
                return report, [_described(*each) for each in shares.items()]
            if report.verdict != "inequivalent":
                doubt = "with another of them, " + (report.reason or report.text.partition("\n")[0])
            elif self._is_refuted_by(report):
                return report, []
        site = self.sites[0]
        raise Undecided(f"{site.line}: the sides differ where {site.name} may have several right answers, and {doubt}")


def judged(trials: Trials, report: Report) -> Judgement:
    """`report` is of the reference as PyTorch runs it."""
    return (report, []) if trials.vary is None else _Search(trials).judged(report)
