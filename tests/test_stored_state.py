"""What earlier releases stored opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import clickodds
from tests.support.server import Server, wait_for

RELEASES = sorted((Path(__file__).parent / "fixtures").glob("format-*"))


def holds(found, expected):
    """A later release may add fields."""
    if isinstance(expected, dict):
        return all(holds(found[name], value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == (pytest.approx(expected, abs=1e-12) if isinstance(expected, float) else expected)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_state_folder_serves_as_it_did_and_carries_on(release, tmp_path):
    shutil.copytree(release / "home", tmp_path / "home")
    with Server(tmp_path, "--no-trainer") as server:
        for call in json.loads((release / "expected.json").read_text()):
            assert holds(
                server.admin.request(call["method"], call["path"], json=call["body"]).json(), call["reply"]
            ), call["path"]
        waiting, *ended = server.admin.get("/jobs?model=default").json()["jobs"]
        assert [job["state"] for job in (waiting, *ended)] == ["queued", "failed", *["succeeded"] * 3]
        assert server.admin.get(f"/jobs/{ended[1]['id']}").json()["report"]["rows"] == 600
    with Server(tmp_path) as server:
        # Half of the queued upload is what the live version learned from, and its fingerprints still say so.
        reason = wait_for(lambda: server.admin.get(f"/jobs/{waiting['id']}").json()["reason"])
        assert 100 < int(reason.removeprefix("On ").split()[0]) < 140
        assert server.admin.post("/models/default/rollback").json()["live_version"] == 2
        assert server.admin.post(
            "/models/copy/versions", content=(release / "artifact.zip").read_bytes()
        ).is_success


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_downloaded_artifact_scores_as_it_did(release):
    call = json.loads((release / "expected.json").read_text())[1]
    found = clickodds.load(release / "artifact.zip").predict_proba(call["body"]["instances"])
    np.testing.assert_allclose(found, call["reply"]["probabilities"], atol=1e-12)
