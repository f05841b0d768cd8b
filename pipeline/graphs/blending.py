"""The graph of a `blend`: gates are trained on folds of a sample, and the best one is put over
the experts of the whole corpus."""

from __future__ import annotations

import math
from dataclasses import dataclass

from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.models.base import LONGEST, Design
from hankelspan.models.blend import gate, lowrank
from hankelspan.models.candidates import WORTH, Candidate, best
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.designs import SearchPlan
from hankelspan.pipeline.graphs.factoring import LARGEST_CORE
from hankelspan.pipeline.graphs.selection import plan_trees, select_bases, summarise_basis
from hankelspan.pipeline.graphs.tables import count_windows
from hankelspan.pipeline.results import BasisSummary
from hankelspan.storage.codec import restore
from hankelspan.tasks import blending as tasks
from hankelspan.tasks.blending import Shape
from hankelspan.tasks.tables import Counting

_FOLDS = 10
_PLACES = 300_000  # that a gate learns from, with strings of up to LONGEST symbols
_PLACE_BYTES = 1000
_NEARLY = 1.1


@dataclass(frozen=True)
class Blending:
    """A blend's `gates` are its candidates' tasks. `basis` is that of the factored strings."""

    shape: Shape
    gates: list[Task]
    basis: BasisSummary

    @classmethod
    def planned(cls, run: Run, plan: SearchPlan, design: Design, states: int | None) -> Blending:
        """No expert gets more states than the rank of the matrix that it factors."""
        hankel = HankelSpec("substring", max(lowrank.lengths(design.max_length), default=1))
        trees = plan_trees(run, plan.everything, [Counting(hankel, marked=True)])
        (facts,) = run.compute(*select_bases(run, plan.everything, trees, LARGEST_CORE))
        states = states or lowrank.usual_states(len(plan.everything.catalogue.alphabet))
        states = min(states, *facts["shape"]) if design.max_length > 1 else 1
        shape = Shape(design.max_length, states, run.manifest.job.basis.seed)
        return cls(shape, _gates(run, plan, shape), summarise_basis(hankel, facts))

    def candidates(
        self, run: Run, plan: SearchPlan, automaton: Task | None, rival: float
    ) -> list[Candidate]:
        """Each gate's; and the best one's beside the `automaton`, whose own bits are `rival`, if
        that is worth its time. One that nearly wins is always kept, for `export`."""
        tried = [restore(Candidate, facts["candidate"], {}) for facts in run.compute(*self.gates)]
        if not plan.held:
            return [Candidate("blend", self.shape.length, self.shape.states, [[0]])]
        if automaton:
            gated = self.gates[tried.index(alone := best(tried))]
            paired = Task("partner", tasks.try_automaton, gated, automaton, plan.held.name)
            both = restore(Candidate, run.compute(paired)[0], {})
            bits = alone.bits or 0
            if bits < rival < _NEARLY * bits:
                return [both]
            tried += [both] * ((both.bits or 0) < (1 - WORTH) * min(bits, rival))
        return tried

    def built(self, run: Run, plan: SearchPlan, chosen: Candidate, automaton: Task | None) -> Task:
        length = self.shape.length
        how = Counting(HankelSpec("substring", length), marked=True)
        (tables,) = count_windows(run, [(plan.everything, how)])
        ranges = list(dict.fromkeys(table for table, _ in tables.leaves))
        grams = Task("grams", tasks.count_grams, ranges, length)
        parts = [
            Task("lowrank", tasks.factor_grams, grams, own, self.shape)
            for own in lowrank.lengths(length)
        ]
        steps, share = chosen.smoothing[0], chosen.smoothing[1][0] if automaton else 0.0
        pairs = zip(self.gates, run.compute(*self.gates), strict=True)
        gates = (task for task, facts in pairs if facts["candidate"]["smoothing"][0] == steps)
        return Task("blend", tasks.join_experts, grams, parts, next(gates, None), automaton, share)


def _gates(run: Run, plan: SearchPlan, shape: Shape) -> list[Task]:
    """How long to train is what the candidates differ in. The part that `learn` holds out lies
    among the lines that were counted, so it is easier than new text, and is not learnt from."""
    if plan.held is None:
        return []
    fit, size = plan.fit.name, plan.fit.catalogue.size
    places = min(_PLACES, run.pool.memory / _PLACE_BYTES) * min(LONGEST / shape.length, 1)
    count = max(_FOLDS, math.ceil(size / places))
    folds = [
        Task("evidence", tasks.observe_fold, fit, shape, fold, count)
        for fold in range(min(max(int(places * count / size), 1), count))
    ]
    held = Task("evidence", tasks.observe_held, fit, shape, plan.held.name)
    adapt = bool(run.manifest.job.validation)
    return [
        Task("gate", tasks.train_gate, fit, shape, folds, held, steps, adapt)
        for steps in gate.durations(size * len(folds) // count)
    ]
