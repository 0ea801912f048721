"""The manual agrees with the product."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from clickodds.cli import app
from clickodds.schemas.options import TrainOptions
from clickodds.settings import Settings
from tests.support.data import ROOT, shop
from tests.support.server import BIN, Server, environment, wait_for

PAGES = {path: path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[ROOT / page], re.DOTALL)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """Runs scripts as someone would who has followed the README, and returns their output."""
    folder = tmp_path_factory.mktemp("reader")
    (folder / ".venv").symlink_to(BIN.parent)
    with Server(folder) as server:
        env = server.env | {"no_proxy": "*", "PATH": f"{BIN}:{os.environ['PATH']}"}

        def run(script, command=("bash", "-ec")):
            script = script.replace("localhost:8000", f"127.0.0.1:{server.port}").replace(
                "curl ", "curl --fail "
            )
            done = subprocess.run([*command, script], cwd=folder, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return done.stdout

        # The first block is `make run` and `make test`, which CI is.
        _, score, train = blocks("README.md", "sh")
        assert json.loads(run(score))["model"] == "demo"
        run(train)
        wait_for(lambda: json.loads(run(score))["model"] == "default")
        env |= {"AUTH": f"Authorization: Bearer {server.token}", "CLICKODDS_TOKEN": server.token}
        yield run


@pytest.mark.parametrize(
    "page", [f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")) if "```sh" in PAGES[path]]
)
def test_the_commands_run(reader, page):
    scripts = [script for script in blocks(page, "sh") if "clickodds worker" not in script]
    assert scripts
    for script in scripts:
        reader(script)


def test_the_python_runs(reader):
    printed = reader("\n".join(blocks("docs/python.md", "python")), (sys.executable, "-W", "error", "-c"))
    assert printed.startswith("True Its held-out log loss") and printed.endswith("uploaded as an artifact.\n")


def test_the_replica_and_the_trainer_run(shared, tmp_path):
    script, settings = blocks("docs/deployment.md", "sh")[0], shared()
    script = re.sub(
        r"(postgresql|s3)://\S+",
        lambda url: settings["storage_url" if url[1] == "s3" else "database_url"],
        script,
    )
    script = f"trap 'kill $(jobs -p); wait' TERM\n{script.replace('8000', '$1')}wait"
    env = environment(tmp_path / "home", token="the-same-everywhere") | {
        "PATH": f"{BIN}:{os.environ['PATH']}"
    }
    with Server(tmp_path, command=("bash", "-c", script), env=env) as server:
        assert server.train(shop()).report["rows"] == 600 and not list(tmp_path.rglob("*.db"))


def test_the_scorer_of_the_format_matches_the_service(server, tmp_path):
    exec(blocks("docs/artifact.md", "python")[0], names := {})
    stored = ROOT / "tests" / "fixtures" / "format-1"
    call = json.loads((stored / "expected.json").read_text())[1]
    cases = [(stored / "artifact.zip", call["body"]["instances"], call["reply"]["probabilities"])]
    three = shop() | {"click": shop()["age"] % 3, "device": ["7", "b", ""] * 200}
    rows, sparse = (
        [[2.5, 30, " 7.0"], [None, 31, None]],
        "".join(f"{i % 2} {i % 5}:{i % 3}\n" for i in range(99)),
    )
    for data, options, given in (
        (three, {}, rows),
        (three, {"multi_class": "ovr"}, rows),
        (sparse, {}, [[{"1": 2.5, "9": 1}]]),
    ):
        model = server.train(data, C=1, promote="always", **options)
        (path := tmp_path / model.name).write_bytes(model.get("/artifact").content)
        cases.append((path, given, model.proba(given[0] if data is sparse else given)))
    for path, given, expected in cases:
        np.testing.assert_allclose([names["probabilities"](path, row) for row in given], expected, atol=1e-12)


def test_the_scoring_examples_succeed(server):
    bodies = "".join(blocks("docs/scoring.md", "json")).splitlines()
    replies = [
        server.anonymous.post("/rank" if "top_k" in body else "/predict_proba", content=body)
        for body in bodies
    ]
    assert [reply.status_code for reply in replies] == [200] * 4


def test_every_option_and_setting_is_documented():
    text = "".join(PAGES.values())
    names = [*TrainOptions.model_fields, *(f"CLICKODDS_{name.upper()}" for name in Settings.model_fields)]
    assert [name for name in names if f"`{name}`" not in text] == []


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http|docs/console.png)([^#)]*)#?([^)]*)\)", text):
            headings = re.findall(
                r"^#+ (.*)", PAGES[(page.parent / target).resolve() if target else page], re.MULTILINE
            )
            assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                page,
                anchor,
            )


def test_every_route_and_command_is_documented(server):
    text = re.sub(r"\[/versions/\{v\}\]|\{\w+\}", "", "".join(PAGES.values()))
    ends = {
        re.split(r"[/:]", re.sub(r"/\{\w+\}", "", path))[-1]
        for path in server.anonymous.get("/openapi.json").json()["paths"]
    }
    assert [end for end in ends if not re.search(rf"[/:]{end}\b", text)] == []
    assert [one.name for one in app.registered_commands if f"clickodds {one.name}" not in text] == []
