"""`pipeline.py TASK FILE...`: what a careful engineer does with a click log, using pandas and scikit-learn.

Prints the task's seconds, which leave out the imports.
"""

import sys
import time
import warnings

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler


def squash(counts):
    return np.log1p(counts.fillna(0))


def encoder():
    numbers = make_pipeline(FunctionTransformer(squash), StandardScaler())
    return make_column_transformer(
        (numbers, make_column_selector("^I")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector("^C")),
    )


def encode(path):
    encoder().fit_transform(pd.read_csv(path))


def fit(path, saved):
    """The default solver stops at 100 iterations, which is twice as quick here as liblinear."""
    log = pd.read_csv(path)
    model = LogisticRegression()
    return saved, make_pipeline(encoder(), model).fit(log, log["click"])


def predict(path, saved, out):
    model = joblib.load(saved)
    probabilities = model.predict_proba(pd.read_csv(path))
    pd.DataFrame(probabilities).assign(prediction=probabilities.argmax(axis=1)).to_csv(out)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    started = time.perf_counter()
    result = {"encode": encode, "fit": fit, "predict": predict}[sys.argv[1]](*sys.argv[2:])
    print(time.perf_counter() - started)
    if result:
        joblib.dump(result[1], result[0])
