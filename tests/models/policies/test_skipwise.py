import numpy as np
import pytest
import torch

from skipwise.models.candidates import context
from skipwise.models.candidates import features as f
from skipwise.models.catalogue.tracks import Catalogue
from skipwise.models.kernels import quick_exp, quick_log
from skipwise.models.kernels.matrices import multiply
from skipwise.models.policies.base import OUTCOME
from skipwise.models.policies.skipwise import network
from skipwise.models.policies.skipwise.learning import (
    EXAMPLE,
    EXAMPLE_COLUMNS,
    RELEVANCE_STEP,
    Steps,
    _ascend,
    _sample_negatives,
)
from skipwise.models.policies.skipwise.policy import Skipwise
from skipwise.models.policies.skipwise.weights import SIZE, views
from skipwise.schemas.settings import Learning, Settings

draw = np.random.default_rng(0)
FLAT = draw.normal(0, 0.1, SIZE).astype(np.float32)
X = draw.normal(0, 1, (f.FEATURES, EXAMPLE_COLUMNS)).astype(np.float32)
CONTEXT = draw.normal(0, 1, context.CONTEXT).astype(np.float32)


def in_torch():
    net = network.Net._make(torch.tensor(part, requires_grad=True) for part in views(FLAT))
    x, c = torch.tensor(X), torch.tensor(CONTEXT)
    taste = c[: network.TASTE_CONTEXT]
    choice = c @ net.gate @ x + net.choice_out @ (net.choice_in @ x + (c @ net.choice_context)[:, None]).relu()
    hidden = (net.relevance_in @ x + (taste @ net.relevance_context)[:, None]).relu()
    return net, choice, net.theta @ x + net.relevance_out @ hidden + net.relevance_bias @ taste


def gradient_of(value, net):
    value.backward()
    return np.concatenate([(torch.zeros_like(part) if part.grad is None else part.grad).ravel() for part in net])


def test_the_choice_gradient_matches_autograd():
    offsets, work, found = (
        draw.normal(0, 1, EXAMPLE_COLUMNS).astype(np.float32),
        network.scratch(EXAMPLE_COLUMNS),
        np.zeros_like(FLAT),
    )
    network.choice_chances(views(FLAT), X, offsets, CONTEXT, work)
    network.choice_gradient(views(FLAT), X, CONTEXT, work, 0.5, views(found))
    net, choice, _ = in_torch()
    np.testing.assert_allclose(
        found, gradient_of(0.5 * (choice + torch.tensor(offsets)).log_softmax(0)[0], net), atol=2e-3
    )


def test_both_forms_of_the_relevance_head_match_the_formula():
    net, wide, hidden = (
        views(FLAT),
        np.zeros(EXAMPLE_COLUMNS, np.float32),
        np.zeros(network.RELEVANCE_UNITS, np.float32),
    )
    network.relevance_logits(net, net.theta, X, CONTEXT, network.scratch(EXAMPLE_COLUMNS), wide)
    expected = in_torch()[2].detach()
    np.testing.assert_allclose(wide, expected, atol=1e-4)
    assert network.relevance_of(net, X[:, 3].copy(), CONTEXT, hidden) == pytest.approx(
        expected[3].sigmoid().item(), abs=1e-5
    )


@pytest.mark.parametrize(("played", "attention"), [(1, 0.3), (0, 0.3), (1, 0.0), (1, 1.0), (0, 1.0)])
def test_the_soft_label_follows_the_true_likelihood_and_the_precision_its_information(played, attention):
    policy = Skipwise(Settings(), Catalogue())
    policy.parameters["weights"][:] = FLAT
    before, examples, outcomes = policy.parameters["precision"].copy(), np.zeros(1, EXAMPLE), np.zeros(1, OUTCOME)
    X[f.RECENCY : f.RECENCY + 4, 0] = [0, 1, 0, 0]
    examples["features"], examples["context"], outcomes["played"], outcomes["attention"] = X, CONTEXT, played, attention
    policy.learn(examples, outcomes, np.zeros((1, 0), np.float32), np.zeros(1, np.int32))
    net, _, logits = in_torch()
    relevance = logits[0].sigmoid()
    likelihood = attention * relevance + 1 - attention if played else attention * (1 - relevance)
    np.testing.assert_allclose(policy._optimiser.gradient, gradient_of(likelihood.log(), net), atol=1e-4)
    chance = relevance.item()
    information = attention * chance * (1 - chance) / (attention + (1 - attention) / chance)
    np.testing.assert_allclose(policy.parameters["precision"] - before, information * X[:, 0] ** 2, atol=1e-5)


@pytest.mark.parametrize(("augmentation", "copied"), [(None, False), (False, False), (True, True)])
def test_examples_are_copied_into_other_recency_bins_only_on_request(augmentation, copied):
    policy = Skipwise(Settings(Learning(augmentation=augmentation)), Catalogue())
    examples, outcomes = np.zeros(200, EXAMPLE), np.zeros(200, OUTCOME)
    examples["features"][:, f.RECENCY], examples["seed"], outcomes["attention"] = 1, range(200), 1
    theta = views(policy.parameters["weights"]).theta
    before = theta[f.RECENCY + 1]
    policy.learn(examples, outcomes, np.zeros((1, 0), np.float32), np.zeros(200, np.int32))
    assert (abs(theta[f.RECENCY + 1] - before) > 1e-6) == copied


def test_the_small_product_matches_numpy():
    a, b, out = draw.random((16, 49), np.float32), draw.random((49, 64), np.float32), np.zeros((16, 64), np.float32)
    multiply(a, b, 48, out)
    np.testing.assert_allclose(out[:, :48], (a @ b)[:, :48], rtol=1e-5)
    assert not out[:, 48:].any()


def test_the_quick_functions_stay_close_to_the_exact_ones():
    for x in np.linspace(-60, 60, 500):
        assert quick_exp(x) == pytest.approx(np.exp(x), rel=2e-4)
        assert quick_log(abs(x) ** 3) == pytest.approx(np.log2(1 + abs(x) ** 3) / 4, abs=0.022)


def test_a_step_is_that_of_torchs_adam():
    optimiser = Skipwise(Settings(), Catalogue())._optimiser
    reference = torch.tensor(optimiser.weights, requires_grad=True)
    adam = torch.optim.Adam([reference], RELEVANCE_STEP, (0.8, 0.998), maximize=True)
    for _ in range(30):
        optimiser.gradient[:] = draw.choice([-1, 1], SIZE) * draw.uniform(5, 50, SIZE)  # so that ε does not count
        reference.grad = torch.tensor(optimiser.gradient)
        adam.step()
        _ascend(optimiser, Steps(RELEVANCE_STEP, RELEVANCE_STEP))
    np.testing.assert_allclose(optimiser.weights, reference.detach(), atol=RELEVANCE_STEP / 50)


def test_sampled_negatives_estimate_the_softmax_denominator_without_bias():
    x = np.zeros((f.FEATURES, 100), np.float32)
    x[0] = logits = draw.normal(0, 2, 100).astype(np.float32)
    examples = np.zeros(2000, EXAMPLE)
    examples["seed"] = range(len(examples))
    for example in examples:
        _sample_negatives(x, logits, 7, np.zeros(100, np.float32), example)
    estimates = np.exp(examples["features"][:, 0, 1:] + examples["offsets"][:, 1:]).sum(axis=1)
    assert estimates.mean() == pytest.approx(np.exp(np.delete(logits, 7)).sum(), rel=0.01)
