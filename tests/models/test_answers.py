import json
from random import Random

import msgspec
import numpy as np
import pytest
from core import event

from skipwise.models.catalogue.tracks import Catalogue
from skipwise.models.ranking.answers import Answers, answer_dtype
from skipwise.models.ranking.reasons import REASONS
from skipwise.schemas.wire import Track

LETTERS = 'ab "\\/\x00\n\x1f\x7fé東🎵\u2028'


@pytest.mark.parametrize("seed", range(5))
def test_json_from_the_arrays_says_what_they_hold(seed):
    random, catalogue = Random(seed), Catalogue()
    names = ["\x00" * 512, "🎵" * 512, *("x" * length for length in (1, 31, 32, 255, 256))]
    names += ["".join(random.choices(LETTERS, k=random.randint(1, 90))) for _ in range(30)]
    known = [catalogue.put(Track(name, random.choice([None, "Low"]))) for name in names]
    rows = np.zeros(60, answer_dtype(10))
    for row in rows:
        count = random.randint(0, 10)
        row["tracks"] = random.choices(known, k=count) + [-1] * (10 - count)
        row["scores"] = [random.choice([0, 1, 0.5, 4e-5, 1e-4, 0.99996, random.random()]) for _ in range(10)]
        row["reasons"] = random.choices(range(len(REASONS)), k=10)
        row["model"], row["attention"], row["probability"] = random.randrange(10**6), 1 / 3, 0.125
    answers = Answers([event(n, listener='a"\n') for n in range(60)], rows, catalogue.entries, ["skipwise"])
    said = [json.loads(each) for each in answers.as_json()]
    assert said == msgspec.to_builtins(answers.recommendations())
    for row, answer in zip(rows, said, strict=True):
        picks = zip(row["tracks"], row["scores"].tolist(), row["reasons"], strict=True)
        assert answer["tracks"] == [
            {"track": catalogue.names[track], "score": round(score, 4), "reason": REASONS[reason]}
            for track, score, reason in picks
            if track >= 0
        ]
        assert (answer["model"], answer["attention"], answer["probability"]) == (row["model"], 0.333, 0.125)
    catalogue.put(Track("no view of the names is left to keep this one out"))


def test_no_events_in_an_empty_catalogue_have_no_answers():
    assert Answers([], np.zeros(0, answer_dtype(10)), Catalogue().entries, []).as_json() == []
