import pandas as pd
import pytest

import hankelspan
from tests.logs import orders

LOG = orders(30, 0)[["case", "activity"]].assign(case=lambda log: 1000 - log.case)
CASES = LOG.groupby("case", sort=False).activity.agg(list)
TRAIN = {
    "detector": lambda: hankelspan.train_detector(CASES, false_alarms=0.1),
    "classifier": lambda: hankelspan.train_classifier(CASES, CASES.map(len)),
    "regressor": lambda: hankelspan.train_regressor(CASES, CASES.map(len), states=2),
    "transducer": lambda: hankelspan.train_transducer(CASES, CASES),
    "grammar": lambda: hankelspan.train_grammar(CASES, nonterminals=2),
}


@pytest.mark.parametrize("job", TRAIN)
def test_every_learner_keeps_ids(job, cli):
    trained = TRAIN[job]()
    results = trained.apply(LOG, id_column="case", column="activity")
    assert [result.pop("id") for result in results] == list(map(str, CASES.index))
    assert results == trained.apply(CASES)
    for frame in (trained.apply(LOG, as_frame=True), trained.apply(CASES, as_frame=True)):
        assert frame.index.tolist() == CASES.index.tolist()
        assert frame.columns.tolist() == list(results[0])
    trained.save("model")
    LOG.to_csv("log.csv", index=False)
    assert cli(job, "apply", "model", "log.csv").out.split("\t")[:2] == ["2", "1000"]


def test_a_sequence_model_keeps_ids(cli):
    model = hankelspan.learn(LOG, kind="window", max_length=3)
    scores = model.score(LOG, as_frame=True).log_probability
    assert scores.to_dict() == dict(zip(CASES.index, model.score(LOG), strict=True))
    assert model.predict(LOG, top=1, as_frame=True).symbols[1000] == [None]
    assert model.score([["order"]], as_frame=True).index.equals(pd.RangeIndex(1))
    assert model.score([], as_frame=True).empty
    model.save("model")
    LOG.to_csv("log.csv", index=False)
    for command in ("score", "predict"):
        assert cli(command, "model", "log.csv").out.split("\t")[:2] == ["2", "1000"]


def test_the_index_of_a_frame_may_hold_the_cases():
    detector = hankelspan.train_detector(LOG.set_index("case"), false_alarms=0.1)
    assert detector.apply(LOG.set_index("case")) == detector.apply(LOG)
    assert len(detector.apply(LOG)) == len(CASES)
    for unnamed in (LOG.rename(columns={"case": "x"}).set_index("x"), LOG[["activity"]]):
        with pytest.raises(hankelspan.InputError, match="no column groups"):
            detector.apply(unnamed.assign(cost=1.5))


def test_times_of_day_that_pass_midnight_are_not_sorted_silently():
    log = pd.DataFrame({"case": 1, "activity": list("abc"), "at": ["23:58", "23:59", "00:01"]})
    with pytest.raises(hankelspan.InputError, match=r"row 3: .*midnight"):
        hankelspan.basis(log, time_column="at")


def test_an_event_in_another_letter_case_is_named():
    model = hankelspan.learn(LOG, kind="window")
    with pytest.warns(UserWarning, match="'Check' was unseen in training, which had 'check'"):
        model.predict(LOG.replace("check", "Check"))
