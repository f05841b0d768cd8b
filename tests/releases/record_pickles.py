"""Write the pickles beside this file. Run it with release e8607cc, from outside a checkout."""

import json
import lzma
import pickle  # noqa: TID251
import random
import sys
from pathlib import Path

import joblib

import hankelspan as h

rng = random.Random(0)
corpus = ["".join(rng.choices("abc", [4, 2, 1], k=rng.randint(1, 5))) for _ in range(60)]
tags = [[int(a == b) for a, b in zip(x, " " + x, strict=False)] for x in corpus]
examples = list(zip(map(list, corpus), tags, strict=True))
small = {"max_length": 3, "states": 3}
models = {
    "window": h.learn(corpus, kind="window", **small),
    "automaton": h.learn(corpus, kind="automaton", **small),
    "refined": h.learn(corpus, refine=True, **small),
    "hmm": h.learn(corpus, hmm=True, **small),
}
taggers = {
    "factored": h.train_tagger(examples, tau=1, states=2, epochs=2),
    "convex": h.train_tagger(examples, method="convex", tau=1, order=2, states=4),
    "spectral": h.train_tagger(examples, method="spectral", order=2, states=4),
}
learner = h.SpectralLearner(kind="window", **small).fit(corpus)
labeller = h.HankelTagger(tau=1, states=2, epochs=2).fit(list(map(list, corpus)), tags)
probe = ["abba", "ccab", ""]
expected = {name: model.score(probe).tolist() for name, model in models.items()}
expected |= {name: tagger.tag(list(map(list, probe))) for name, tagger in taggers.items()}
for model in models.values():  # fills the cached properties, which are pickled too
    model.evaluate(probe), model.sample(), model.predict(probe)
others = {
    "learner": learner,
    "labeller": labeller,
    "weights": models["refined"].to_automaton(),
    "basis": h.basis(corpus, max_length=2),
    "evaluation": models["window"].evaluate(probe),
    "cluster": h.Cluster("slurm", jobs=2, directives=("--qos=low",)),
    "errors": [kind("--states") for kind in (h.HankelspanError, h.InputError, h.RunError)],
}
expected |= {
    "learner": learner.score_samples(probe).tolist(),
    "labeller": labeller.predict(list(map(list, probe))),
    "weights": others["weights"].weight("ab"),
    "basis": others["basis"].rank,
    "evaluation": others["evaluation"].baselines["bigram"].bits_per_symbol,
}
folder, everything = Path(sys.argv[1]), models | taggers | others
(folder / "expected.json").write_text(json.dumps(expected) + "\n")
(folder / "all.pickle.xz").write_bytes(lzma.compress(pickle.dumps(everything)))
joblib.dump(everything, "all.joblib")
(folder / "all.joblib.xz").write_bytes(lzma.compress(Path("all.joblib").read_bytes()))
