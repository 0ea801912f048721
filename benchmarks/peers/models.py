"""The scikit-learn models that every serving peer wraps. They are read from the working folder."""

import joblib
import numpy as np
from sklearn import set_config
from sklearn.feature_extraction import FeatureHasher

set_config(assume_finite=True, skip_parameter_validation=True)
HASHER = FeatureHasher(2**22)


def hashed(rows):
    return HASHER.transform(
        {
            name: value if isinstance(value, str) else value**0.25
            for name, value in row.items()
            if value is not None
        }
        for row in rows
    )


class Models:
    def __init__(self):
        self._dense, self._named = joblib.load("dense.joblib"), joblib.load("named.joblib")

    def dense(self, rows):
        return self._dense.predict_proba(np.asarray(rows)).tolist()

    def named(self, rows):
        return self._named.predict_proba(hashed(rows)).tolist()
