"""The table of jobs, from which the commands and the public functions are made."""

from pkgutil import resolve_name

from hankelspan.options.declaration import select
from hankelspan.options.job import Help, JobSpec, LearnerJob
from hankelspan.options.learning import (
    BasisOptions,
    LearnOptions,
    OwnBasisOptions,
    TaggerOptions,
    VocabularyOptions,
)
from hankelspan.options.reading import TAGGED_READING, WEIGHTED_READING
from hankelspan.options.running import RunOptions

# To add a learner, write its folder and name its `LearnerJob` here.
_LEARNERS = [
    "hankelspan.learners.detector.job:JOB",
    "hankelspan.learners.classifier.job:JOB",
    "hankelspan.learners.regressor.job:JOB",
    "hankelspan.learners.transducer.job:JOB",
    "hankelspan.learners.grammar.job:JOB",
]

BASIS = JobSpec(
    name="basis",
    function="basis",
    result="Basis",
    graph="hankelspan.pipeline.jobs:perform_basis",
    help=Help(
        "Find a Hankel matrix's exact rank, and a minimal basis.",
        [
            "basis novel.txt --max-length 8 --output basis.json",
            "basis tags.txt --format tokens --statistic string --json",
            "basis books/ -T 10 --store run --cluster slurm --jobs 8",
        ],
    ),
    options=select(BasisOptions),
    reading=WEIGHTED_READING,
    running=select(RunOptions, without=("validation",)),
    incremental=True,
)
LEARN = JobSpec(
    name="learn",
    function="learn",
    result="Model",
    graph="hankelspan.pipeline.jobs:perform_learning",
    help=Help(
        "Learn the probabilities of sequences, to score, predict or draw them.\n\n"
        "What is not given is chosen on held-out data.",
        [
            "learn novel.txt --model m",
            "learn log.csv --id-column case --column activity --model m --refine",
            "learn words.txt --model m --format tokens --min-count 3",
        ],
    ),
    options=[
        *select(LearnOptions),
        *select(VocabularyOptions),
        *select(OwnBasisOptions),
        *select(BasisOptions),
    ],
    reading=WEIGHTED_READING,
    incremental=True,
)
TAGGER = JobSpec(
    name="tagger",
    function="train_tagger",
    result="Tagger",
    graph="hankelspan.pipeline.jobs:perform_tagging",
    help=Help(
        "Train a tagger on input<TAB>tag rows, or on CoNLL-U.",
        [
            "tagger train train.conllu --model t",
            "tagger train train.tsv --model t --validation dev.tsv --method convex",
        ],
    ),
    options=select(TaggerOptions),
    reading=TAGGED_READING,
)

LEARNERS: dict[str, LearnerJob] = {job.name: job for job in map(resolve_name, _LEARNERS)}


def job_named(name: str) -> JobSpec:
    """Return the job of a name such as "basis", or of a command such as "detector train"."""
    jobs = {job.name: job for job in (BASIS, LEARN, TAGGER)} | LEARNERS
    return jobs[name.removesuffix(" train")]
