"""`skipwise.check_policy`: holds a policy from outside to the rules that the pipeline relies on."""

from collections.abc import Callable, Collection
from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np

from ..models.policies.outside import adapted, checked_scores
from ..models.policies.public import Candidates, Feedback, Policy
from ..models.steps.loop import Loop
from ..schemas.errors import SkipwiseError
from ..schemas.settings import Batches, Learning, Settings
from .listeners import Audience, World

EVENTS, PROBES = 600, 20
_WORLD = {"seed": 1, "listeners": 12, "tracks": 200}


def check_policy(kind: type[Policy], skip: Collection[str] = ()) -> None:
    """Tries a `Policy` class on simulated listeners, and raises a `SkipwiseError` that names each check it fails.

    `skip` names checks to leave out. Those that compare scores are left out for a policy that scores at random.

    >>> class Unheard(Policy):
    ...     def score(self, candidates):
    ...         return candidates.features[:, self.feature_names.index("new")]
    >>> check_policy(Unheard)
    """
    name = getattr(kind, "__qualname__", repr(kind))
    adapted(kind, name)
    if unknown := set(skip) - CHECKS.keys():
        raise SkipwiseError(f"there is no check {min(unknown)!r}; choose from {', '.join(CHECKS)}")
    failures = []
    for title, check in CHECKS.items():
        try:
            if title not in skip:
                check(kind)
        except Exception as error:
            cause = error if isinstance(error, _Broken | SkipwiseError) else f"{type(error).__name__}: {error}"
            failures.append((f"{title}: {cause}", error))
            if check is runs:  # the others would only fail in the same way
                break
    if failures:
        raise SkipwiseError("\n  ".join([f"the policy {name} fails", *(text for text, _ in failures)])) from failures[
            0
        ][1]


class _Broken(Exception):
    """A rule that the policy does not keep."""


def runs(kind: type[Policy]) -> None:
    """In the core, on two partitions, through several models."""
    settings = Settings(Learning(policy=kind.__qualname__), batches=Batches(batch_hours=1, batch_events=EVENTS // 5))
    _listen(Loop(settings, 2, adapted(kind, kind.__qualname__)))


def unusual_lists(kind: type[Policy]) -> None:
    """One candidate, a stranger, and tracks of which nothing is known."""
    policy, probe = _taught(kind), _probes()[0]
    blank = replace(probe, listener="", features=0 * probe.features, adjustments=0 * probe.adjustments)
    for candidates in (_reordered(probe, [0]), blank):
        checked_scores(policy.score(deepcopy(candidates)), len(candidates.tracks))


def scoring_learns_nothing(kind: type[Policy]) -> None:
    policy = _taught(kind)
    before = deepcopy(policy.parameters)
    _scores(policy)
    if changed := [name for name, array in before.items() if not np.array_equal(array, policy.parameters[name])]:
        raise _Broken(f"`score` changes the parameter {changed[0]!r}, but lists are also asked for with no event")


def instances_are_apart(kind: type[Policy]) -> None:
    idle = kind()
    scores, before = _scores(idle), deepcopy(idle.parameters)
    _taught(kind)
    unchanged = all(np.array_equal(array, idle.parameters[name]) for name, array in before.items())
    if not unchanged or _differ(idle, scores):
        raise _Broken("one instance changes as another learns: keep nothing in the class or the module")


def parameters_hold_everything(kind: type[Policy]) -> None:
    taught, fresh = _taught(kind), kind()
    _scores(fresh)  # so that anything it derives from its parameters is in place
    for name, array in taught.parameters.items():
        fresh.parameters[name][...] = array
    if _differ(fresh, _scores(taught)):
        raise _Broken(
            "a new instance with the same parameters scores otherwise, so a restart or a model would change it"
        )


def order_does_not_count(kind: type[Policy]) -> None:
    policy = _taught(kind)
    backwards = (_reordered(probe, list(range(len(probe.tracks)))[::-1]) for probe in _probes())
    if _differ(policy, np.concatenate([np.asarray(policy.score(each), float)[::-1] for each in backwards])):
        raise _Broken("a track's score depends on its place among the candidates, which means nothing")


CHECKS: dict[str, Callable[[type[Policy]], None]] = {
    check.__name__: check
    for check in (
        runs,
        unusual_lists,
        scoring_learns_nothing,
        instances_are_apart,
        parameters_hold_everything,
        order_does_not_count,
    )
}


def _listen(loop: Loop) -> None:
    audience, heard = Audience(world := World(**_WORLD), own_choice=0.5), 0
    loop.introduce(world.tracks, world.listeners)
    while heard < EVENTS:
        heard += len(plays := audience.step())
        for recommendation in loop.feed([play.event for play in plays]).recommendations():
            audience.hear(recommendation)


@cache
def _feedback() -> list[Feedback]:
    """As the core gives it."""
    given: list[Feedback] = []

    class Recorder(Policy):
        def score(self, candidates: Candidates) -> np.ndarray:
            return np.linspace(1, 0, len(candidates.tracks))

        def learn(self, feedback: Feedback) -> None:
            given.append(feedback)

    _listen(Loop(Settings(Learning(policy="recorder")), 1, adapted(Recorder, "recorder")))
    return given


def _probes() -> list[Candidates]:
    return [each.candidates for each in _feedback() if len(each.candidates.tracks) > 1][-PROBES:]


def _taught(kind: type[Policy]) -> Policy:
    policy = kind()
    for feedback in _feedback():
        policy.learn(deepcopy(feedback))
    return policy


def _scores(policy: Policy) -> np.ndarray:
    return np.concatenate([checked_scores(policy.score(deepcopy(each)), len(each.tracks)) for each in _probes()])


def _differ(policy: Policy, expected: np.ndarray) -> bool:
    """Whether it scores otherwise, and not by chance."""
    once, again = _scores(policy), _scores(policy)
    return np.array_equal(once, again) and not np.allclose(once, expected, rtol=1e-3, atol=1e-6)


def _reordered(candidates: Candidates, places: list[int]) -> Candidates:
    tracks, features = [candidates.tracks[place] for place in places], candidates.features[places]
    return replace(candidates, tracks=tracks, features=features, adjustments=candidates.adjustments[places])
