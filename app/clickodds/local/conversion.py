"""A fitted scikit-learn logistic regression as one of our models."""

from collections import defaultdict
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from clickodds.errors import ConversionError, listing, quote
from clickodds.features.cells import level_keys
from clickodds.features.encoder import Encoder, Part, Texts
from clickodds.features.terms import Term
from clickodds.kernels import Floats, Matrix
from clickodds.local.model import LocalModel
from clickodds.local.tracing import Traced, trace
from clickodds.model.flaws import flaws
from clickodds.model.links import Link
from clickodds.model.model import Model
from clickodds.model.profile import Bins, Profile
from clickodds.model.version import Record, Trained
from clickodds.schemas.base import Label
from clickodds.schemas.signature import Feature, Signature
from clickodds.spelling import spelled
from clickodds.training import classes

_Uses = list[tuple[Traced, Floats]]  # the classifier's columns that one input makes, with their coefficients


def from_sklearn(
    estimator: Any,
    path: str | PathLike[str] | None = None,
    *,
    feature_names: Sequence[str] | None = None,
    label: str = "label",
    positive: Label | None = None,
) -> LocalModel:
    """Convert a LogisticRegression, alone or at the end of a Pipeline. With a `path`, save it there too.

    Features keep the names that it was fitted with; an array's are column_1, column_2, ...
    """
    steps, last, classifier = [], "estimator", estimator
    while type(classifier) is Pipeline:
        *earlier, (last, classifier) = classifier.steps
        steps += earlier
    coefficients, intercepts, link = _linear_part(classifier, last)
    first = next((step for _, step in steps if hasattr(step, "n_features_in_")), classifier)
    count = first.n_features_in_
    known = getattr(first, "feature_names_in_", [f"column_{i + 1}" for i in range(count)])
    names = list(map(str, known if feature_names is None else feature_names))
    if len(names) != count:
        raise ConversionError(f"There are {len(names)} feature_names for {count} columns.")
    found = _classes(classifier, positive, label)
    if found[0] != classifier.classes_[0]:
        coefficients, intercepts = -coefficients, -intercepts

    uses: dict[int, _Uses] = defaultdict(list)
    columns = trace(Pipeline(steps), "pipeline", [Traced(i) for i in range(count)])
    for column, weights in zip(columns, coefficients.T, strict=True):
        uses[column.feature].append((column, weights))
    features, pieces = [], []
    for i, name in enumerate(names):
        numeric = {column.encoded is None for column, _ in uses[i]}
        if not numeric:
            features.append(Feature(name=name, type="blank", optional=True, unused="The pipeline drops it."))
            continue
        if len(numeric) > 1:
            raise ConversionError(f"Column {quote(name)} is used both as a number and as a category.")
        features.append(Feature(name=name, type="number") if True in numeric else _categorical(name, uses[i]))
        pieces.append(_number(i, uses[i]) if True in numeric else _category(i, name, uses[i]))
    pieces.sort(key=lambda piece: piece[0].term.kind != "linear")
    parts, weights, constants = zip(*pieces, strict=True)

    model = Model(
        Signature(
            features=features,
            classes=found,
            label=label,
            columns=[*names, label],
            ignored=[label] * (label not in names),
        ),
        Encoder.assemble(parts),
        np.ascontiguousarray(np.column_stack([intercepts + sum(constants), *weights])),
        link,
    )
    trained = Trained(
        model,
        Record(profile=Profile(features=[Bins()] * count)),
        np.empty(0),
        np.empty(0),
        np.empty(0, np.uint32),
    )
    if flaw := next(flaws(trained), None):
        raise ConversionError(f"The model cannot be converted: {flaw}.")
    converted = LocalModel(trained)
    if path is not None:
        converted.save(path)
    return converted


def _linear_part(classifier: Any, name: str) -> tuple[Matrix, Floats, Link]:
    versus_rest = type(classifier) is OneVsRestClassifier
    if (kind := type(classifier.estimator if versus_rest else classifier)) not in (
        LogisticRegression,
        LogisticRegressionCV,
    ):
        advice = " Give its `best_estimator_`." * hasattr(classifier, "best_estimator_")
        raise ConversionError(
            f"The step {quote(name)} is a {kind.__name__}. "
            f"Only a LogisticRegression can be converted.{advice}"
        )
    try:
        check_is_fitted(classifier)
    except NotFittedError:
        raise ConversionError(f"The {kind.__name__} has not been fitted.") from None
    if versus_rest and classifier.multilabel_:
        raise ConversionError(
            "The OneVsRestClassifier has several labels for each row, and a model here has one."
        )
    fitted = classifier.estimators_ if versus_rest else [classifier]
    coefficients = np.vstack([sparse.csr_array(one.coef_).toarray() for one in fitted]).astype(np.float64)
    intercepts = np.concatenate([np.ravel(one.intercept_) for one in fitted]).astype(np.float64)
    return (
        coefficients,
        intercepts,
        "logistic" if len(coefficients) == 1 else "ovr" if versus_rest else "softmax",
    )


def _classes(classifier: Any, positive: Label | None, label: str) -> list[Label]:
    """In scikit-learn's order, unless the names say that its first class is the click."""
    found: list[Label] = classifier.classes_.tolist()
    if len(found) == 2 and positive is None:
        return classes.ordered({found[0]: 2, found[1]: 1})
    return classes.with_positive(found, positive, label)


def _number(feature: int, uses: _Uses) -> tuple[Part, Matrix, Floats]:
    """The term, its weights, and what it adds to the intercept. A missing number counts as the center."""
    center, scale = uses[0][0].center, abs(uses[0][0].scale) if np.isfinite(uses[0][0].scale) else 1.0
    weight = np.sum([weights * (scale / column.scale) for column, weights in uses], axis=0)
    constant = np.sum(
        [weights * ((center - column.center) / column.scale) for column, weights in uses], axis=0
    )
    return (
        Part(Term(kind="linear", feature=feature, fill=center, center=center, scale=scale)),
        weight[:, None],
        constant,
    )


def _categorical(name: str, uses: _Uses) -> Feature:
    """scikit-learn holds a column of booleans as they are or as 0 and 1, and takes either."""
    known = {one for column, _ in uses if column.encoded for one in column.encoded.categories if one == one}
    digits = known <= {0, 1, None} and not any(isinstance(one, bool) for one in known)
    return Feature(name=name, type="category", booleans=("0", "1") if digits else ("false", "true"))


def _category(feature: int, name: str, uses: _Uses) -> tuple[Part, Matrix, Floats]:
    """Here an unseen level adds nothing, so whatever the pipeline gives one moves to the intercept."""
    texts: dict[int, list[str]] = {}  # of each encoder's categories
    effects: dict[str, Floats] = {}
    constant = np.zeros(len(uses[0][1]))
    for column, weights in uses:
        assert column.encoded is not None
        categories, effect = column.encoded.categories, weights / column.scale
        if id(categories) not in texts:
            texts[id(categories)] = _levels(name, categories)
            effects = {text: np.zeros(len(effect)) for text in texts[id(categories)]} | effects
        constant += effect * (column.encoded.unknown - column.center)
        for place in column.encoded.hot:
            effects[texts[id(categories)][place]] += effect
        for text in texts[id(categories)] if column.encoded.unknown else ():
            effects[text] -= effect
    part = Part(
        Term(kind="level", feature=feature, size=len(effects)),
        level_keys(list(effects)),
        Texts.of(list(effects)),
    )
    return part, np.column_stack(list(effects.values())), constant


def _levels(name: str, categories: Sequence[Any]) -> list[str]:
    if odd := [one for one in categories if not isinstance(one, str | int | float | None)]:
        raise ConversionError(
            f"Column {quote(name)} has categories of type {type(odd[0]).__name__}. Make them text."
        )
    texts = ["" if one is None or one != one else spelled(one) for one in categories]
    _, inverse, counts = np.unique(level_keys(texts), return_inverse=True, return_counts=True)
    if alike := [one for one, count in zip(categories, counts[inverse], strict=True) if count > 1]:
        raise ConversionError(
            f"Column {quote(name)} has the categories {listing(alike)}, which requests cannot tell apart."
        )
    return texts
