import numpy as np
import pytest

from tests.support.data import as_csv, rows_of, shop
from tests.support.server import Server, wait_for

DATA = shop()
VECTOR = [[2.5, 30, "ios"]]
ENDLESS = {"solver": "gd", "max_iter": 10**9, "tol": 0, "C": 1}


@pytest.fixture(scope="module", params=["SQLite", "PostgreSQL"])
def server(request, server, tmp_path_factory):
    if request.param == "SQLite":
        yield server
        return
    database = request.getfixturevalue("postgresql").new_database()
    with Server(tmp_path_factory.mktemp("on-postgresql"), database_url=database) as running:
        yield running


def test_a_job_from_upload_to_live(server):
    accepted = server.upload(
        "/train", DATA, DATA, model="shop", categorical=["age", "device"], class_weight={"1": 2}, verbose=1
    )
    assert (accepted.status_code, accepted.json()["state"]) == (202, "queued")
    assert accepted.headers["location"] == f"/jobs/{accepted.json()['id']}"
    job = server.finish(accepted)
    expected = {
        "state": "succeeded",
        "progress": 1,
        "model": "shop",
        "version": 1,
        "promoted": True,
        "reason_code": "passed",
        "error": None,
    }
    assert {name: job[name] for name in expected} == expected
    assert (
        job["report"]["rows"],
        job["report"]["evaluated_on"],
        job["report"]["convergence"]["converged"],
    ) == (1200, "held_out", True)
    assert any("objective=" in line for line in job["log"])
    assert [item["id"] for item in server.admin.get("/jobs", params={"model": "shop"}).json()["jobs"]] == [
        job["id"]
    ]
    version = server.admin.get("/models/shop/versions/1").json()
    assert [(item["name"], item["type"]) for item in version["features"]] == [
        ("price", "number"),
        ("age", "category"),
        ("device", "category"),
    ]
    assert (version["options"]["class_weight"], version["report"]) == ({"1": 2}, job["report"])
    wait_for(lambda: not server.uploads())


def test_json_rows_train_like_the_file(server):
    expected, named = server.train(DATA).clicks(VECTOR), rows_of(DATA, without=["click"])
    bodies = [
        {"instances": rows, "labels": DATA["click"].tolist()}
        for rows in (named, [list(row.values()) for row in named])
    ]
    for i, body in enumerate([*bodies, {"instances": rows_of(DATA)}]):
        assert server.finish(server.admin.post("/train", json=body | {"model": f"json{i}"}))["promoted"]
        assert (
            server.anonymous.post(f"/predict_proba?model=json{i}", json={"instances": VECTOR}).json()[
                "probabilities"
            ][0][1]
            == expected[0]
        )
    scores = [server.admin.post("/score?model=json0", json=body).json() for body in bodies]
    assert scores[0] == scores[1] and scores[0]["rows"] == 600


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "data.csv: the file is empty"),
        (DATA | {"click": [0] * 600}, "only one class"),
        ({"price": DATA["price"], "age": DATA["age"]}, "the live version's label"),
        (DATA | {"price": ["abc", *DATA["price"][1:]]}, "data.csv, line 2, column 'price': 'abc'"),
        (np.random.default_rng(0).bytes(5_000), "data.csv"),
    ],
    ids=["empty", "one class", "no label", "text for a number", "noise"],
)
def test_a_failed_job_names_the_cause_and_the_old_model_serves(server, data, words):
    live = server.train(DATA)
    before, job = live.ask("/predict_proba", VECTOR), server.job(data, model=live.name)
    assert (job["state"], job["version"]) == ("failed", None) and words in job["error"]
    assert live.ask("/predict_proba", VECTOR) == before
    wait_for(lambda: not (server.home / "uploads" / job["id"]).exists())


def test_versions_are_held_back_pinned_promoted_and_rolled_back(server):
    live = server.train(DATA)
    path = f"/models/{live.name}"
    held = server.job(shop(seed=1), model=live.name, max_iter=1, C=1)
    assert (held["state"], held["version"], held["promoted"], held["reason_code"]) == (
        "succeeded",
        2,
        False,
        "not_converged",
    )
    assert [live.ask("/predict", VECTOR, **query)["version"] for query in ({}, {"version": 2})] == [1, 2]
    assert server.train(DATA, model=live.name).job["version"] == 3
    assert (
        server.admin.post(f"{path}/promote", json={"version": 2}).json()["live_version"]
        == 2
        == live.ask("/predict", VECTOR)["version"]
    )
    for version in (3, 1):
        assert (
            server.admin.post(f"{path}/rollback").json()["live_version"]
            == version
            == live.ask("/predict", VECTOR)["version"]
        )
    assert server.admin.post(f"{path}/rollback").status_code == 409
    assert server.admin.post(f"{path}/promote", json={"version": 7}).status_code == 404
    assert [item["version"] for item in server.admin.get(path).json()["versions"]] == [3, 2, 1]


def test_jobs_are_cancelled_whether_running_or_queued(server):
    running, queued = (
        server.upload("/train", DATA, model="endless", **ENDLESS).headers["location"] for _ in range(2)
    )
    wait_for(lambda: server.admin.get(running).json()["stage"] == "fitting")
    assert [server.admin.delete(job).json()["state"] for job in (queued, running)] == ["cancelled"] * 2
    done = server.train(DATA).job
    assert server.admin.get("/models/endless").status_code == 404
    assert [server.admin.delete(f"/jobs/{name}").status_code for name in (done["id"], "nothing")] == [
        409,
        404,
    ]


def test_a_dry_run_fits_nothing(server):
    found = server.upload("/train?dry_run=true", DATA | {"same": [1] * 600}, model="dry")
    assert found.status_code == 200
    assert (found.json()["label"], found.json()["click_rate"]) == ("click", DATA["click"].mean())
    assert [column["type"] for column in found.json()["columns"]] == [
        "number",
        "number",
        "category",
        "number",
    ]
    assert "'same'" in found.json()["warnings"][0]
    assert server.admin.get("/jobs?model=dry").json() == {"jobs": []}
    refused = server.upload("/train?dry_run=true", b"")
    assert refused.status_code == 422 and "empty" in refused.json()["detail"][0]["msg"]


def test_score_takes_weights(server):
    weights, model = np.arange(600) % 3, server.train(DATA)
    weighted = model.score(DATA | {"w": weights}, weight="w")
    repeated = model.score({name: values.repeat(weights) for name, values in DATA.items()})
    for name in ("accuracy", "log_loss", "auc", "confusion_matrix"):
        np.testing.assert_allclose(weighted[name], repeated[name])
    clicks = model.clicks(rows_of(DATA))
    assert weighted["log_loss"] == pytest.approx(
        np.average(-np.log(np.where(DATA["click"], clicks, 1 - clicks)), weights=weights)
    )


def test_coefficients_come_in_pages(server):
    model = server.train(DATA, preprocess="none", C=1, categorical=["age"])
    whole = model.get("/coefficients").json()
    assert whole["total"] == len(whole["coefficients"]) == 1 + 52 + 3
    for order in ("features", "largest"):
        paged = [
            item
            for offset in (0, 20, 40)
            for item in model.get("/coefficients", limit=20, offset=offset, order=order).json()[
                "coefficients"
            ]
        ]
        assert paged == sorted(
            whole["coefficients"], key=lambda item: -abs(item["coefficient"]) * (order == "largest")
        )
    for text, levels in (("OID", ["android"]), ("69", ["69"]), ("pric", [None]), ("sweb", []), ("(", [])):
        assert [
            one["level"] for one in model.get("/coefficients", search=text).json()["coefficients"]
        ] == levels
    devices = model.get("/coefficients", feature="device").json()["coefficients"]
    assert {item["level"] for item in devices} == {"android", "ios", "web"}
    assert all(
        item["odds_ratio"] == pytest.approx(np.exp(item["coefficient"])) and item["class"] == 1
        for item in devices
    )


FORM = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n' + as_csv(DATA)
FILE = {"files": {"file": as_csv(DATA)}}


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({}, "multipart field named `file`"),
        ({"content": as_csv(DATA)}, "multipart field named `file`"),
        ({"files": {"data": b"a"}}, "came in the field 'data'"),
        ({"files": {"file": (None, "clicks.csv")}}, "came as text"),
        ({"files": {"label": (None, "click")}}, "There is no file"),
        ({"content": PART, "headers": FORM}, "cut short"),
        ({"content": b"--b\r\n\r\nno name\r\n--b--\r\n", "headers": FORM}, "broken"),
        ({"content": '{"instances": [[NaN]], "labels": [1]}'}, "not a JSON object"),
        ({"json": {"instances": [[1]], "labels": [0, 1]}}, "2 labels for 1 instances"),
        ({"json": {"instances": []}}, "no rows"),
        (FILE | {"data": {"lable": "click"}}, "Did you mean 'label'"),
        (FILE | {"data": {"C": "0"}}, "greater than"),
        (FILE | {"data": {"class_weight": "{1: 2}"}}, "not valid JSON"),
        (FILE | {"data": {"model": "../up"}}, "pattern"),
        (FILE | {"data": {"solver": "lbfgs", "penalty": "l1"}}, "solver=auto or saga"),
        (FILE | {"params": {"test_size": "2"}}, "less than 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_submission_is_refused_at_once(server, request_, words):
    wait_for(lambda: not server.uploads())  # an earlier job's may still be going
    response = server.admin.post("/train", **request_)
    assert response.status_code == 422 and words in response.text
    assert not server.uploads()


def test_names_never_become_paths(server):
    accepted = server.admin.post(
        "/train", files={"file": ("../../../escape.csv", as_csv(DATA))}, data={"model": "点击.v2"}
    )
    assert server.finish(accepted)["report"]["files"][0]["name"] == "../../../escape.csv"
    assert not [
        path for path in server.home.parent.parent.rglob("*") if "escape" in path.name or "点击" in path.name
    ]
    assert (
        server.anonymous.post("/predict?model=点击.v2", json={"instances": VECTOR}).json()["model"]
        == "点击.v2"
    )
