import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn import metrics as oracle

from clickodds.evaluation.metrics import Predictions


@given(seed=st.integers(0, 10**6), classes=st.integers(2, 4), rows=st.integers(4, 200))
def test_metrics_are_scikit_learns_with_weights_and_ties(seed, classes, rows):
    random = np.random.default_rng(seed)
    logs = log_softmax(random.normal(size=(12, classes)), axis=1)[random.integers(0, 12, rows)]
    labels, weight, p = (
        (np.arange(rows) % classes).astype(np.uint32),
        random.uniform(0.1, 3, rows),
        np.exp(logs),
    )
    found = Predictions(logs, labels, weight).metrics()
    judged = [1] if classes == 2 else range(classes)
    for value, metric in ((found.auc, oracle.roc_auc_score), (found.pr_auc, oracle.average_precision_score)):
        assert value == pytest.approx(
            np.mean([metric(labels == k, p[:, k], sample_weight=weight) for k in judged])
        )
    assert found.log_loss == pytest.approx(oracle.log_loss(labels, p, sample_weight=weight))
    assert found.accuracy == pytest.approx(
        oracle.accuracy_score(labels, p.argmax(axis=1), sample_weight=weight)
    )
    assert 1 - found.normalized_entropy == pytest.approx(
        oracle.d2_log_loss_score(labels, p, sample_weight=weight)
    )
    np.testing.assert_allclose(
        found.confusion_matrix, oracle.confusion_matrix(labels, p.argmax(axis=1), sample_weight=weight)
    )
    if classes == 2:
        assert found.predicted_over_observed == pytest.approx(p[:, 1] @ weight / (labels @ weight))
        assert sum(part.predicted * part.weight for part in found.reliability) == pytest.approx(
            p[:, 1] @ weight
        )
        assert sum(part.observed * part.weight for part in found.reliability) == pytest.approx(
            labels @ weight
        )


def test_one_class_has_no_ranking_metrics():
    found = Predictions(np.log([[0.9, 0.1], [0.8, 0.2]]), np.zeros(2, np.uint32), np.ones(2)).metrics()
    assert (found.auc, found.pr_auc, found.predicted_over_observed, found.normalized_entropy) == (None,) * 4
