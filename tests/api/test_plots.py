import io
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread
from sklearn.datasets import load_iris

from clickodds.plots import render
from tests.support.data import shop
from tests.support.local import fit

IRIS = load_iris()
SHOP = shop(200)
AWKWARD = "<img src=x onerror=alert(1)> $\\frac{$ 學習時間"
MODELS = {
    "one feature": (
        {AWKWARD: SHOP["price"], "click": np.where(SHOP["click"], "是", "否")},
        {"solver": "adam", "validation_split": 0.2, "preprocess": "standardize"},
    ),
    "two features": (
        {"a": IRIS.data[:, 0], "b": IRIS.data[:, 2], "y": IRIS.target},
        {"solver": "gd", "max_iter": 60, "C": [0.1, 1]},
    ),
    "one feature, three classes": (
        {"a": IRIS.data[:, 2], "y": IRIS.target},
        {"solver": "gd", "max_iter": 9, "C": [1, 2], "test_size": 0},
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_plot_is_drawn(name):
    data, options = MODELS[name]
    version = fit(data, **options).version
    assert version.record.plots == ["data", "path", "history", "roc", "calibration", "coefficients"]
    for kind in version.record.plots:
        tags = {
            element.tag.rpartition("}")[2]
            for element in ElementTree.fromstring(render(version, kind, "svg")).iter()
        }
        assert "path" in tags and not tags & {"img", "script"}


def test_chinese_names_are_drawn_in_a_font_that_has_them():
    data, options = MODELS["one feature"]
    image = render(fit({"學習時間": data[AWKWARD], "y": data["click"]}, **options).version, "data", "svg")
    assert b"WenQuanYi" in image and b"LastResort" not in image


def test_plots_over_http(server):
    model = server.train(SHOP)
    assert model.get().json()["plots"] == ["roc", "calibration", "coefficients"]
    assert model.get("/plots/roc").headers["content-type"] == "image/svg+xml"
    assert imread(io.BytesIO(model.get("/plots/calibration", format="png").content)).std() > 0.05
    absent = server.admin.get(f"{model.path}/plots/history")
    assert absent.status_code == 404 and "solver=gd" in absent.json()["detail"]
