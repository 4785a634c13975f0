"""The attention-bias paper's policies, held against their formulas in plain NumPy and against worked values."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from skipwise.evaluation.listeners import World
from skipwise.models.candidates.buffers import BufferPool
from skipwise.models.candidates.sets import COLUMNS, CandidateSets, Targets
from skipwise.models.catalogue.tracks import Catalogue
from skipwise.models.policies import encoders as context
from skipwise.models.policies.base import OUTCOME
from skipwise.models.policies.cdb import CDB
from skipwise.models.policies.duels import draw_directions, score_directions
from skipwise.models.policies.exp3_b import perturb
from skipwise.models.policies.ndb import NDB, duel
from skipwise.models.policies.sbucb import SBUCB
from skipwise.models.policies.sbucb_c import SBUCBCutoff
from skipwise.models.rows import PLAY, SKIP, STOP
from skipwise.schemas.settings import Learning, Settings
from skipwise.schemas.wire import Track

SIZE = 12


class Scene:
    """Random candidate sets, each with a target and an outcome. Every fourth target was not a candidate."""

    def __init__(self, count):
        random = np.random.default_rng(count)
        self.catalogue = Catalogue()
        for track in World(tracks=80).tracks:
            self.catalogue.put(track)
        self.catalogue.statistics.admit(np.arange(80))
        self.catalogue.statistics.counts[np.arange(80)] = random.integers(30, size=(80, 2))
        self.catalogue.statistics.embedding[np.arange(80)] = random.normal(0, 0.25, (80, 16))
        buffers = BufferPool()
        self.rows = buffers.take(count)
        self.sets: CandidateSets = buffers.sets
        self.sets.size[:] = SIZE
        self.sets.tracks[:, :80] = random.random((len(self.sets.size), 80)).argsort(axis=1)
        self.sets.listener[:] = random.normal(0, 0.3, self.sets.listener.shape)
        self.sets.seed[:] = random.integers(2**63, size=len(self.sets.seed))
        columns = np.where(np.arange(count) % 4, random.integers(SIZE, size=count), SIZE).astype(np.int32)
        self.targets = Targets(self.rows, columns, np.ones(count, bool))
        self.outcomes = np.zeros(count, OUTCOME)
        self.outcomes["played"] = random.choice([SKIP, PLAY, STOP], count, p=[0.4, 0.5, 0.1])
        self.outcomes["streak"], self.outcomes["weight"] = random.integers(5, size=count), random.random(count)

    def contexts(self, i, size=None):
        row = self.rows[i]
        tracks = np.zeros((size or max(SIZE, self.targets.columns[i] + 1), 90), np.float32)
        for column, out in enumerate(tracks):
            context.describe_track(context.tracks_of(self.catalogue), self.sets.tracks[row, column], out)
        return np.hstack([np.tile(self.sets.listener[row], (len(tracks), 1)), tracks]).astype(float)

    def directions(self, i, count, dimensions):
        out = np.zeros((count, dimensions), np.float32)
        draw_directions(self.sets.seed[self.rows[i]], out)
        return out.astype(float)

    def teach(self, policy, owners=None):
        owners = np.zeros(len(self.rows), np.int32) if owners is None else owners
        personal = np.zeros((3, policy.personal_size), np.float32)
        relevance, examples = policy.prepare(self.sets, self.targets, personal[owners])
        policy.learn(examples, self.outcomes, personal, owners)
        return relevance, personal

    def scores(self, policy):
        return policy.score(self.sets, self.rows, np.zeros((len(self.rows), policy.personal_size), np.float32))


def fourier(encoder, contexts):
    return np.cos(2 * np.pi * (contexts @ encoder.matrix + encoder.offset)) / np.sqrt(len(encoder.offset) / 2)


def place(scores, column):
    return np.argsort(-scores).tolist().index(column) + 1


def test_three_duels_worked_by_hand():
    # Tracks A (1, 0), B (0, 1) and C (-1, 0); A was played; θ = (1, 0.5), reward 0.4, γ = 0.1, δ = 1.
    #   q = (1, 0):  the challenger (2, 0.5) ranks A first, and 1 > 0.4, so θ = (1 - 0.1 × 0.6, 0.5)
    #   q = (0, 1):  (0.94, 1.5) ranks A second, and 1/2 > 0.4, so θ = (0.94, 0.5 - 0.1 × 0.1)
    #   q = (-1, 0): (-0.06, 0.49) ranks A third, and 1/3 < 0.4. From the first θ it would have been second, and won.
    tracks, directions = np.array([[[1, 0], [0, 1], [-1, 0]]] * 2, np.float32)
    theta, current, shifts = np.array([1, 0.5], np.float32), np.zeros(3, np.float32), np.zeros((3, 3), np.float32)
    score_directions(tracks, theta, directions, current, shifts)
    duel(theta, current, directions, shifts, 0, 0.4, 0.1, 1.0)
    assert theta == pytest.approx([0.94, 0.49])


def test_ndb_follows_algorithm_1():
    scene = Scene(24)
    policy = type("AsPrinted", (NDB,), {"calibrated": False})(Settings(), scene.catalogue)
    first = policy.parameters["theta"].astype(float)
    theta, unit = first.copy(), np.linalg.norm(first)
    relevance, _ = scene.teach(policy)
    for i, (column, outcome) in enumerate(zip(scene.targets.columns, scene.outcomes, strict=True)):
        phi = fourier(policy.encoder, scene.contexts(i))
        assert relevance[i] == pytest.approx(expit(phi[column] @ first), abs=1e-4)
        if outcome["played"] == STOP:
            continue
        reward = max(outcome["weight"], NDB.floor) if outcome["played"] == PLAY else 0
        for q in scene.directions(i, NDB.duels, len(theta)):
            imputed = 1 / place(phi @ (theta + NDB.reach * unit * q), column)
            if imputed > reward:
                theta -= NDB.step * unit * (imputed - reward) * q
    assert np.linalg.norm(theta - first) > 0.1
    assert policy.parameters["theta"] == pytest.approx(theta, abs=1e-4)
    for i, scores in enumerate(scene.scores(policy)):
        assert scores[:SIZE].argmax() == (fourier(policy.encoder, scene.contexts(i, SIZE)) @ theta).argmax()


def test_ndbs_calibrated_relevance_meets_the_share_of_plays_and_changes_no_ranking():
    scene = Scene(200)
    scene.outcomes["weight"] = 1
    calibrated, printed = (type("NDB", (NDB,), {"calibrated": on})(Settings(), scene.catalogue) for on in (True, False))
    for _ in range(30):
        relevance, saturated = scene.teach(calibrated)[0], scene.teach(printed)[0]
    judged = scene.outcomes["played"] != STOP
    assert relevance[judged].mean() == pytest.approx((scene.outcomes["played"][judged] == PLAY).mean(), abs=0.03)
    assert relevance.std() < 0.2 < saturated.std()
    assert np.array_equal(scene.scores(calibrated), scene.scores(printed))


def test_directions_are_uniform_on_the_sphere():
    directions = np.zeros((20_000, 16), np.float32)
    draw_directions(np.uint64(7), directions)
    assert np.linalg.norm(directions, axis=1) == pytest.approx(1, abs=1e-5)
    assert directions.mean(axis=0) == pytest.approx(0, abs=0.007)
    assert 16 * np.cov(directions.T) == pytest.approx(np.eye(16), abs=0.05)


def test_random_features_approximate_the_gaussian_kernel():
    scene, encoded = Scene(1), np.zeros((SIZE, 512), np.float32)
    encoder, contexts = context.fourier_encoder(scene.catalogue, 0, 512, 0.5), scene.contexts(0, SIZE)
    row, tracks = scene.rows[0], context.tracks_of(scene.catalogue)
    context.encode(encoder, tracks, scene.sets.listener[row], scene.sets.tracks[row, :SIZE], encoded)
    assert encoded == pytest.approx(fourier(encoder, contexts), abs=1e-5)
    distances = np.square(contexts[:, None] - contexts).sum(axis=2)
    assert np.abs(encoded @ encoded.T - np.exp(-(0.5**2) * distances / 2)).mean() < 0.05


def test_workers_with_one_seed_draw_the_same_features():
    first, second, other = (NDB(Settings(Learning(seed=seed)), Catalogue()).encoder.matrix for seed in (4, 4, 5))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("change", ["counts", "embedding", "entry"])
def test_a_kept_track_is_described_again_when_it_changes(change):
    scene = Scene(1)
    policy, row = NDB(Settings(), scene.catalogue), scene.sets.tracks[scene.rows[0], 0]
    before = scene.scores(policy)[0, 0]
    if change == "entry":
        scene.catalogue.put(Track(scene.catalogue.names[row], artist="Somebody Else"))
    else:
        getattr(scene.catalogue.statistics, change)[row] += 1
    expected = fourier(policy.encoder, scene.contexts(0))[0] @ policy.parameters["theta"]
    assert before != scene.scores(policy)[0, 0] == pytest.approx(context.as_scores(expected), abs=1e-5)


def test_cdb_moves_only_the_listeners_own_ranker_toward_winning_challengers():
    scene, owners = Scene(20), np.arange(20, dtype=np.int32) % 2
    policy = CDB(Settings(), scene.catalogue)
    _, personal = scene.teach(policy, owners)
    thetas = np.tile(policy.parameters["start"].astype(float), (3, 1))
    for i, (column, played) in enumerate(zip(scene.targets.columns, scene.outcomes["played"], strict=True)):
        tracks, theta = scene.contexts(i)[:, 30:], thetas[owners[i]]
        for q in scene.directions(i, CDB.duels, 90):
            theirs, ours = place(tracks @ (theta + CDB.reach * q), column), place(tracks @ theta, column)
            if (played == SKIP and theirs > ours) or (played == PLAY and theirs < ours):
                theta += CDB.step * q
    assert personal.any(axis=1).tolist() == [True, True, False]
    assert personal + policy.parameters["start"] == pytest.approx(thetas, abs=1e-4)


@pytest.mark.parametrize(("kind", "longest_run"), [(SBUCB, 99), (SBUCBCutoff, 1)])
def test_sbucb_scores_are_the_ridge_estimate_plus_its_width(kind, longest_run):
    scene = Scene(150)
    policy = kind(Settings(), scene.catalogue)
    scene.teach(policy)
    played, streak = scene.outcomes["played"], scene.outcomes["streak"]
    kept = np.flatnonzero((played == SKIP) | ((played == PLAY) & (streak <= longest_run)))
    x = np.array([scene.contexts(i)[scene.targets.columns[i]] for i in kept])
    inverse = np.linalg.inv(x.T @ x + kind.penalty * np.eye(120))
    candidates = scene.contexts(0, SIZE)
    widths = np.sqrt(np.einsum("ij,jk,ik->i", candidates, inverse, candidates))
    bounds = candidates @ inverse @ x.T @ (played[kept] == PLAY) + kind.optimism * widths
    assert scene.scores(policy)[0, :SIZE] == pytest.approx(context.as_scores(bounds), abs=1e-5)


def test_sbucb_changes_its_picks_only_after_a_batch():
    scene = Scene(60)
    policy = SBUCB(Settings(), scene.catalogue)
    before = scene.scores(policy)
    scene.teach(policy)
    assert np.array_equal(scene.scores(policy), before)
    scene.teach(policy)
    assert not np.array_equal(scene.scores(policy), before)


def test_exp3_draws_from_the_exponential_weights_mixed_with_the_uniform():
    draws, gains = 40_000, np.array([3.0, 1.0, 0.0, -4.0])
    logits = np.zeros((draws, COLUMNS), np.float32)
    logits[:, :4] = gains
    perturb(logits, np.full(draws, 4, np.int32), np.arange(draws, dtype=np.uint64), 0.2)
    shares = np.bincount(logits[:, :4].argmax(axis=1)) / draws
    assert shares == pytest.approx(0.8 * softmax(gains) + 0.2 / 4, abs=0.007)
