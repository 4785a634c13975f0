import math

import numpy as np
import pytest

from skipwise.evaluation.measures import Thresholds, calibration, log_loss, ndcg, pr_auc, roc_auc


def test_roc_auc_is_the_share_of_pairs_in_order_with_ties_as_half():
    random = np.random.default_rng(1)
    labels = random.random(300) < 0.3
    scores = np.round(random.random(300) + 0.4 * labels, 1)
    gaps = scores[labels][:, None] - scores[~labels]
    assert roc_auc(labels, scores) == pytest.approx((gaps > 0).mean() + (gaps == 0).mean() / 2)


def test_pr_auc_is_the_mean_precision_at_each_positive():
    assert pr_auc(np.array([1, 0, 1, 0]), np.array([0.9, 0.8, 0.7, 0.1])) == pytest.approx((1 + 2 / 3) / 2)
    assert pr_auc(np.array([1, 0, 0, 0]), np.zeros(4)) == 0.25


def test_a_weight_acts_as_that_many_copies_of_the_row():
    random = np.random.default_rng(2)
    labels, scores, times = random.random(80) < 0.4, random.random(80), random.integers(3, size=80)
    copies = np.repeat(labels, times), np.repeat(scores, times)
    assert Thresholds(labels, scores).roc_auc(times) == pytest.approx(roc_auc(*copies))
    assert Thresholds(labels, scores).pr_auc(times) == pytest.approx(pr_auc(*copies))
    assert calibration(labels, scores, weights=times).error == pytest.approx(calibration(*copies).error)


def test_log_loss_and_calibration_match_values_worked_by_hand():
    labels, probabilities = np.array([1, 0, 0, 1]), np.array([0.25, 0.25, 0.25, 1.0])
    assert log_loss(labels, probabilities) == pytest.approx((math.log(4) + 2 * math.log(4 / 3)) / 4, abs=1e-6)
    assert calibration(labels, probabilities).error == pytest.approx(0.75 * (1 / 3 - 0.25))


def test_ndcg_discounts_by_rank_and_shares_ties():
    gains, ideal = np.array([3.0, 0.0, 1.0]), 3 + 1 / math.log2(3)
    assert ndcg(gains, np.array([2, 1, 3])) == pytest.approx((1 + 3 / math.log2(3)) / ideal)
    assert ndcg(gains, np.array([2, 1, 3]), k=1) == pytest.approx(1 / 3)
    assert ndcg(gains, np.zeros(3)) == pytest.approx(4 / 3 * (1 + 1 / math.log2(3) + 0.5) / ideal)


@pytest.mark.parametrize("measure", [roc_auc, pr_auc, ndcg])
@pytest.mark.parametrize("rows", [0, 3])
def test_a_measure_without_positives_is_nan(measure, rows):
    assert math.isnan(measure(np.zeros(rows), np.arange(rows)))
