"""Runs the stages until a reading agrees with the golden tensor, and remembers the best that does not."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from npulayout.analysis.diagnose.candidates import Candidates, Listed
from npulayout.analysis.diagnose.damage import misplaced
from npulayout.analysis.diagnose.known import Known
from npulayout.analysis.diagnose.memory import TYPES_BY_ORDER, Memory
from npulayout.analysis.diagnose.models import best_trials
from npulayout.analysis.diagnose.pairs import blended, sample_pairs, screen, view_sums
from npulayout.analysis.diagnose.reading import Reading, read
from npulayout.analysis.diagnose.reference import Reference
from npulayout.analysis.diagnose.stages import Stage, Stages, nearby
from npulayout.analysis.diagnose.trial import Trial
from npulayout.core.dtypes import DTYPES, Array, Dtype, bits
from npulayout.core.layout import Layout

_SHORTLIST = 4
_LEAST_SCORE = 0.33
_TIE = 0.06
"""Costs that differ by less than this are equal."""
_HARMLESS_FACTOR = 0.0075
PROOF = 8
"""The bits of evidence, beyond what luck could supply, that a claim needs."""


class Lead(NamedTuple):
    """An arrangement that ranked well."""

    layout: Layout
    cells: Array
    score: float
    axis_scores: dict[int, float]
    """For the axes that have enough pairs."""
    dtypes: list[Dtype]


@dataclass(frozen=True, eq=False)
class Finding:
    lead: Lead
    trial: Trial
    stage: int
    luck: float
    """The bits of evidence that the luckiest of all arrangements tried so far would have."""

    @property
    def margin(self) -> float:
        return self.trial.evidence - self.luck

    @property
    def complexity(self) -> tuple[int, ...]:
        layout = self.trial.layout
        digits = sum(len(axis.digits) for axis in layout.storage_axes)
        foreign, padding = layout.dtype != self.trial.reference.dtype, layout.min_nbytes - layout.data_bytes
        # An earlier stage holds the more usual arrangements.
        sound, cost = round(100 * self.trial.sound_share), round(1e4 * self.trial.cost)
        return self.stage, len(layout.flip), digits, padding, -sound, cost, foreign


class Search:
    def __init__(self, memory: Memory, reference: Reference, known: Known) -> None:
        self.memory, self.reference, self.known = memory, reference, known
        self.evidence = sample_pairs(reference)
        self.findings: list[Finding] = []
        self._tried = self._stage = 0
        self._seen: set[tuple[int, bytes, int]] = set()
        self._polished: set[Layout] = set()
        self._agreeing: dict[Finding, bool] = {}
        self._readings: dict[Finding, Reading] = {}

    def leaders(self) -> list[Finding]:
        """The findings that tie for the best, simplest first."""
        least = min((each.trial.cost for each in self.findings), default=0)
        tied = [each for each in self.findings if each.trial.cost <= least + _TIE]
        return sorted(tied, key=lambda each: (not each.trial.fits, each.complexity))

    def reading(self, finding: Finding) -> Reading:
        if finding not in self._readings:
            # A decoded tensor is large, so only the latest stay.
            self._readings = dict(list(self._readings.items())[-1:])
            self._readings[finding] = read(self.memory, finding.trial)
        return self._readings[finding]

    def agrees(self, finding: Finding) -> bool:
        """Whether the whole tensor agrees, with evidence enough to say so."""
        if finding not in self._agreeing:
            factor, _ = finding.trial.distortion or (1, 0)
            hopeful = finding.trial.fits and finding.margin >= PROOF and abs(factor - 1) <= _HARMLESS_FACTOR
            self._agreeing[finding] = hopeful and self.reading(finding).agreement.agrees
        return self._agreeing[finding]

    def run(self, stages: Iterable[Stage]) -> None:
        for stage in stages:
            if not self._consider(stage, _LEAST_SCORE):
                continue
            self._polish()
            leaders = self.leaders()
            best = leaders[0]
            if any(map(self.agrees, leaders[: 2 * _SHORTLIST])) or self._settled(best):
                return
            width = bits(best.trial.layout.dtype)
            if (
                isinstance(stages, Stages)
                and width < 64
                and best.margin > 200
                and best.trial.near_share() > 0.7
            ):
                # Part of an element can pass for a narrower one, so wider ones stay in the search.
                stages.widths = [each for each in stages.widths if each >= width]

    def _settled(self, best: Finding) -> bool:
        """Whether a reading that does not agree leaves no hope of one that does."""
        trial = best.trial
        if best.margin < 100 or best.lead.score < 0.6:
            return False
        if trial.distortion is not None and trial.distortion[0] > 0 and trial.fits:
            return True
        # In smooth data, a wrong arrangement is nearly right.
        if self.reference.roughness < 0.5 or trial.near_share() < 0.7:
            return False
        if not trial.tolerance.noisy and trial.sound_share < (0.7 if best.stage == 1 else 0.8):
            return False
        # A wrong stride or block would spoil the far end of its axis. So may damage, but the first stage's
        # layouts are common ones of exactly the buffer's size, which is no coincidence.
        reaches = all(trial.near_share(axis) > 0.6 for axis in range(len(self.reference.shape)))
        return (best.stage == 1 or reaches) and not misplaced(self.reading(best))

    def _polish(self) -> None:
        """Climb from the best finding to any better one that is a shift or a flip away."""
        for _ in range(3):
            best = self.leaders()[0]
            beyond_doubt = best.trial.fits and (best.trial.only_rounded or self.reference.roughness > 0.15)
            if best.lead.layout in self._polished or beyond_doubt:
                return
            self._polished.add(best.lead.layout)
            self._consider(
                nearby(best.lead.layout, self.memory, self.known.any_start), best.lead.score - 0.03
            )

    def _consider(self, stage: Sequence[Candidates], least: float) -> bool:
        """Try the arrangements of a stage that score best, and at least `least`. Returns whether any did."""
        self._stage += 1
        proposals: list[tuple[int, float, Candidates, int]] = []
        for candidates in filter(len, stage):
            self._tried += len(candidates)
            rows, scores = screen(self.memory, candidates, self.evidence, _SHORTLIST)
            proposals += [
                (place, float(scores[place]), candidates, int(row)) for place, row in enumerate(rows)
            ]
        reached = max((each.lead.score for each in self.findings if each.margin > 0), default=0)
        least = max(least, reached - 0.1, max((each[1] for each in proposals), default=0) - 0.12)
        proposals = [each for each in proposals if each[1] >= least]
        leads = 0
        # The first of each set go first, since `screen` has looked closer than the scores show.
        for _, _, candidates, row in sorted(proposals, key=lambda each: (each[0], -each[1])):
            if leads < 2 * _SHORTLIST and (lead := self._lead(candidates.layout(row))):
                leads += 1
                to_beat = min(
                    (each.trial.cost for each in self.findings if each.trial.fits), default=math.inf
                )
                trials = best_trials(
                    self.reference, lead.layout, lead.cells, lead.dtypes, self.known.quant, to_beat
                )
                self.findings += [
                    Finding(lead, trial, self._stage, math.log2(4 * self._tried)) for trial in trials
                ]
        return leads > 0

    def _lead(self, layout: Layout) -> Lead | None:
        """None if this arrangement was tried before."""
        width, pairs, offsets = bits(layout.dtype), self.evidence.clear, self.reference.offsets(layout)
        last = layout.placement.position(layout.shape, [length - 1 for length in layout.shape])
        if (key := (width, offsets.tobytes(), last)) in self._seen:
            return None
        self._seen.add(key)
        sums = view_sums(self.memory, Listed([layout]), np.zeros(1, np.int64), pairs)
        by_order = blended(sums, pairs)[:, 0]
        per_axis = zip(pairs.by_axis, sums[np.argmax(by_order), :, 0], pairs.counts, strict=True)
        axis_scores = {axis: float(total / count) for axis, total, count in per_axis if count >= 12}
        cells = self.memory.cells(width, offsets)
        return Lead(layout, cells, float(by_order.max()), axis_scores, self._types(width, by_order))

    def _types(self, width: int, by_order: Array) -> list[Dtype]:
        """The element types under which the cells are in order."""
        if self.known.dtype is not None:
            return [self.known.dtype]
        groups = (*TYPES_BY_ORDER[width], TYPES_BY_ORDER[width][-1])
        names = [
            name for order in np.flatnonzero(by_order >= by_order.max() - 0.15) for name in groups[order]
        ]
        wanted = (name for name in dict.fromkeys(names) if name != "bool" or self.reference.dtype == np.bool_)
        return [DTYPES[name] for name in wanted]
