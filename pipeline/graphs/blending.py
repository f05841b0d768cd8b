"""The graph of a `blend`: gates are trained on folds of a sample, and the best one is put over
the experts of the whole corpus."""

from __future__ import annotations

import math
from dataclasses import dataclass

from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.models.base import MAX_PROFILED_LENGTH, Design
from hankelspan.models.blend import gate, lowrank
from hankelspan.models.candidates import MIN_GAIN, Candidate, best
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.designs import SearchPlan
from hankelspan.pipeline.graphs.factoring import LARGEST_CORE
from hankelspan.pipeline.graphs.selection import plan_trees, select_bases, summarise_basis
from hankelspan.pipeline.graphs.tables import count_windows
from hankelspan.pipeline.results import BasisSummary
from hankelspan.storage.codec import restore
from hankelspan.tasks import blending as tasks
from hankelspan.tasks.blending import BlendShape
from hankelspan.tasks.tables import Counting

_FOLDS = 10
_GATE_POSITIONS = 300_000  # that a gate is trained on, with strings of up to LONGEST symbols
_POSITION_BYTES = 1000
_NEARLY = 1.1  # an automaton with up to this many times the blend's bits nearly wins


@dataclass(frozen=True)
class Blending:
    """The tasks of a blend: a gate for each candidate, and the basis of its factored strings."""

    shape: BlendShape
    gates: list[Task]
    basis: BasisSummary

    @classmethod
    def plan(cls, run: Run, plan: SearchPlan, design: Design, states: int | None) -> Blending:
        """Select the blend's basis, fix its number of states, and plan the training of its gates.

        A gate is the model that weighs the blend's experts. `states` is the number asked for, or
        None for the default. No expert gets more states than the rank of the matrix that it
        factors.
        """
        hankel = HankelSpec(
            "substring", max(lowrank.factored_lengths(design.max_length), default=1)
        )
        trees = plan_trees(run, plan.everything, [Counting(hankel, marked=True)])
        (facts,) = run.compute(*select_bases(run, plan.everything, trees, LARGEST_CORE))
        states = states or lowrank.default_rank(len(plan.everything.catalogue.alphabet))
        states = min(states, *facts["shape"]) if design.max_length > 1 else 1
        shape = BlendShape(design.max_length, states, run.manifest.job.basis.seed)
        return cls(shape, _gate_tasks(run, plan, shape), summarise_basis(hankel, facts))

    def candidates(
        self, run: Run, plan: SearchPlan, automaton: Task | None, automaton_bits: float
    ) -> list[Candidate]:
        """Train the gates, which weigh the blend's experts, and return a scored candidate for each.

        With nothing held out, one unscored candidate is returned. `automaton` is the task of the
        best automaton, if any, and `automaton_bits` its held-out loss. Its mixture with the best
        blend is added as a candidate if that lowers the loss of both by the fraction `MIN_GAIN`. If
        the automaton alone is only slightly worse than that blend, just the mixture is returned, so
        that `export` has an automaton to write.
        """
        tried = [restore(Candidate, facts["candidate"], {}) for facts in run.compute(*self.gates)]
        if not plan.held:
            return [Candidate("blend", self.shape.length, self.shape.states, [[0]])]
        if automaton:
            alone = best(tried)
            gated = self.gates[tried.index(alone)]
            paired = Task("partner", tasks.try_automaton, gated, automaton, plan.held.name)
            both = restore(Candidate, run.compute(paired)[0], {})
            bits = alone.bits or 0
            if bits < automaton_bits < _NEARLY * bits:
                return [both]
            if (both.bits or 0) < (1 - MIN_GAIN) * min(bits, automaton_bits):
                tried.append(both)
        return tried

    def build(self, run: Run, plan: SearchPlan, chosen: Candidate, automaton: Task | None) -> Task:
        """Return the task of the final blend: experts fitted on the whole corpus, and their gate.

        The gate is the one that was trained for the candidate `chosen`. `automaton`, if given, is
        mixed in with the share that `chosen` records.
        """
        length = self.shape.length
        counting = Counting(HankelSpec("substring", length), marked=True)
        (tables,) = count_windows(run, [(plan.everything, counting)])
        ranges = list(dict.fromkeys(table for table, _ in tables.leaves))
        grams = Task("grams", tasks.count_grams, ranges, length)
        parts = [
            Task("lowrank", tasks.factor_grams, grams, order, self.shape)
            for order in lowrank.factored_lengths(length)
        ]
        steps = chosen.smoothing[0]
        share = chosen.smoothing[1][0] if automaton else 0.0
        pairs = zip(self.gates, run.compute(*self.gates), strict=True)
        gates = (task for task, facts in pairs if facts["candidate"]["smoothing"][0] == steps)
        return Task("blend", tasks.join_experts, grams, parts, next(gates, None), automaton, share)


def _gate_tasks(run: Run, plan: SearchPlan, shape: BlendShape) -> list[Task]:
    """Return tasks that each train a blend's gate, for a different number of steps.

    The gate is the network that weighs the blend's component models. It learns from folds of the
    training sample, and from the user's own validation data. It does not learn from the part that
    `learn` holds out, which lies among the counted lines and so is easier than new text. With
    nothing held out, there are no tasks.
    """
    if plan.held is None:
        return []
    fit, size = plan.fit.name, plan.fit.catalogue.size
    positions = min(_GATE_POSITIONS, run.pool.memory / _POSITION_BYTES) * min(
        MAX_PROFILED_LENGTH / shape.length, 1
    )
    count = max(_FOLDS, math.ceil(size / positions))
    folds = [
        Task("evidence", tasks.observe_fold, fit, shape, fold, count)
        for fold in range(min(max(int(positions * count / size), 1), count))
    ]
    held = Task("evidence", tasks.observe_held, fit, shape, plan.held.name)
    adapt = bool(run.manifest.job.validation)
    return [
        Task("gate", tasks.train_gate, fit, shape, folds, held, steps, adapt)
        for steps in gate.durations(size * len(folds) // count)
    ]
