"""History, deletion, artifacts in and out, and repeated submissions."""

import io
import json
import pickle
import zipfile

import pytest
from xxhash import xxh3_128_hexdigest

from tests.support.cli import clickodds
from tests.support.data import as_csv, shop
from tests.support.logs import day, shuffled
from tests.support.server import Server, wait_for

VECTOR = [[2.5, 30, "ios"]]


def test_history_tells_what_happened_and_why(server):
    name = server.train(shop()).name
    server.job(shuffled(shop()), model=name)
    server.admin.post(f"/models/{name}/promote", json={"version": 2})
    assert server.admin.get(f"/models/{name}").json()["previous_version"] == 1
    server.admin.post(f"/models/{name}/rollback")
    assert server.admin.delete(f"/models/{name}/versions/2").status_code == 204
    events = server.admin.get(f"/models/{name}/history").json()["events"][::-1]
    assert [f"{event['action']} {event['version']}" for event in events] == [
        *("trained 1", "promoted 1", "trained 2", "promoted 2", "rolled_back 1", "deleted 2")
    ]
    assert "labels belong" in events[2]["reason"]


def test_what_is_deleted_is_gone_and_its_number_is_not_used_again(server):
    model = server.train(shop())
    first, path = model.get().json()["artifact"], f"/models/{model.name}"
    server.train(shop(seed=1), model=model.name)
    assert model.ask("/predict", VECTOR, version=1)["version"] == 1
    assert [server.admin.delete(f"{path}/versions/{v}").status_code for v in (2, 1, 1)] == [409, 204, 404]
    assert model.post("/predict", VECTOR, version=1).status_code == 404
    assert first not in map(str, (server.home / "artifacts").iterdir())
    endless = server.upload("/train", shop(), model=model.name, solver="gd", max_iter=10**9, tol=0, C=1)
    assert server.admin.delete(path).status_code == 409
    server.admin.delete(endless.headers["location"])
    assert [server.admin.delete(path).status_code for _ in range(2)] == [204, 404]
    assert model.post("/predict", VECTOR).status_code == 404
    assert server.train(day(0), model=model.name).job["version"] == 3


def test_the_service_applies_retention(tmp_path):
    with Server(tmp_path, keep_versions=1, required_models="ads") as server:
        for seed in range(4):
            server.train(shop(seed=seed), model="ads")
        wait_for(lambda: len(list((server.home / "artifacts").iterdir())) == 2)
        assert [one["version"] for one in server.admin.get("/models/ads").json()["versions"]] == [4, 3]
        assert "REQUIRED_MODELS" in server.admin.delete("/models/ads").text


def test_a_repeated_key_returns_the_first_job(server):
    def send(model, key):
        headers = {"Idempotency-Key": key}
        return server.admin.post(
            "/train", files={"file": as_csv(shop())}, data={"model": model}, headers=headers
        )

    first = server.finish(send("once", "monday"))
    assert server.finish(send("once", "monday")) == first
    others = [server.finish(send(*pair)) for pair in (("once", "tuesday"), ("another", "monday"))]
    assert [(job["model"], job["version"]) for job in others] == [("once", 2), ("another", 1)]
    server.admin.delete("/models/once").raise_for_status()
    assert server.finish(send("once", "monday"))["version"] == 3


def test_promotion_takes_json_under_any_content_type_and_only_a_number(server):
    server.train(shop(), model="by-curl")
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    replies = [
        server.admin.post("/models/by-curl/promote", content=body, headers=headers)
        for body in ('{"version": 1}', '{"version": true}', "[" * 20_000)
    ]
    assert [reply.status_code for reply in replies] == [200, 422, 413]
    assert "Warning" not in server.log.read_text()


def test_a_models_jobs_finish_in_order(server):
    accepted = [server.upload("/train", shop(rows), model="ordered") for rows in (20_000, 600, 5_000, 100)]
    assert [server.finish(one)["version"] for one in accepted] == [1, 2, 3, 4]


@pytest.fixture(scope="module")
def source(server):
    return server.train(shop())


def members(model):
    with zipfile.ZipFile(io.BytesIO(model.get("/artifact").content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(files, prefix=""):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(prefix + name, content)
    return data.getvalue()


def test_an_artifact_moves_between_models(server, source):
    download = source.get("/artifact").content
    for version, sent in enumerate(
        ({"content": download}, {"files": {"file": packed(members(source), "../a/")}}), 1
    ):
        reply = server.admin.post("/models/copy/versions", **sent)
        assert (reply.status_code, reply.json()["version"], reply.json()["promoted"]) == (201, version, True)
        scored = server.anonymous.post("/predict_proba?model=copy", json={"instances": VECTOR}).json()
        assert scored == source.ask("/predict_proba", VECTOR) | {"model": "copy", "version": version}
    assert "never saw" in server.job(shop(seed=1), model="copy")["reason"]
    other = server.train(day(0)).get("/artifact").content
    verdicts = [
        server.admin.post(f"/models/copy/versions{query}", content=other).json()
        for query in ("", "?promote=always")
    ]
    assert [verdict["reason_code"] for verdict in verdicts] == ["breaks_clients", "forced"]


def edited(change):
    """With checksums that match."""

    def edit(files):
        manifest = json.loads(files["manifest.json"])
        change(manifest, files)
        manifest["checksums"] = {name: xxh3_128_hexdigest(files[name]) for name in manifest["checksums"]}
        text = json.dumps(manifest).encode()
        return packed(files | {"manifest.json": text, "manifest.xxh128": xxh3_128_hexdigest(text)})

    return edit


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda files: pickle.dumps({}), "pickle is never loaded"),
        (lambda files: packed(files)[:-30], "not an artifact's zip"),
        (lambda files: packed({}), "manifest.json: No such file"),
        (lambda files: packed(files | {"b/keys.npy": b""}), "several artifacts"),
        (lambda files: packed(files | {"keys.npy": b"x"}), "keys.npy does not match"),
        (edited(lambda m, files: files.update({"keys.npy": pickle.dumps([])})), "cannot be used"),
        (edited(lambda m, files: files.update({"keys.npy": files["keys.npy"][:-8]})), "cannot be used"),
        (edited(lambda m, files: m["terms"][0].update(feature=99)), "term 0"),
        (edited(lambda m, files: m["terms"][0].update(scale=0)), "terms.0.scale"),
        (edited(lambda m, files: m["signature"]["features"][1].update(name="price")), "names one twice"),
        (edited(lambda m, files: m["record"]["profile"]["features"].pop()), "profile"),
        (edited(lambda m, files: m["record"].update(options={"C": -1})), "options are wrong"),
        (edited(lambda m, files: m["signature"].update(classes=[0, 10**30])), "too large"),
        (edited(lambda m, files: m.update(format=99)), "Upgrade"),
    ],
)
def test_a_bad_artifact_is_refused(server, source, spoil, words):
    wait_for(lambda: not server.uploads())  # an earlier job's may still be going
    reply = server.admin.post("/models/spoilt/versions", content=spoil(members(source)))
    assert reply.status_code == 422 and words in reply.text and str(server.home) not in reply.text
    assert server.admin.get("/models/spoilt").status_code == 404
    assert not server.uploads()


def test_an_artifact_that_inflates_too_far_is_refused(tmp_path):
    with Server(tmp_path, max_inflated_size="1MB") as server:
        assert (
            server.admin.post(
                "/models/a/versions", content=packed({"keys.npy": bytes(2 * 10**6)})
            ).status_code
            == 413
        )


def test_the_commands_change_what_is_served(server, tmp_path):
    def run(*arguments, **options):
        return clickodds(*arguments, "--model", model.name, home=server.home, **options)

    def live(version):
        return wait_for(lambda: model.ask("/predict", VECTOR)["version"] == version)

    model = server.train(shop())
    run("export", tmp_path / "one.zip")
    assert "Version 2" in run("import", tmp_path / "one.zip", "--promote", "never").stdout
    assert "Version 2" in run("promote", 2).stdout and live(2)
    assert "is live" in run("delete", "--version", 2, "--yes", status=1).stderr
    assert "Version 1" in run("rollback").stdout and live(1)
    assert (
        "rolled_back" in run("history").stdout and model.name in clickodds("models", home=server.home).stdout
    )
    assert (
        json.loads(run("history", "--json").stdout)
        == server.admin.get(f"/models/{model.name}/history").json()
    )
    run("delete", "--yes")
    wait_for(lambda: model.post("/predict", VECTOR).status_code == 404)
