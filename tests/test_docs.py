"""The manual agrees with the product."""

import json
import re
import subprocess

from clickodds.schemas.options import TrainOptions
from clickodds.settings import Settings
from tests.support.data import ROOT
from tests.support.server import BIN, Server, wait_for

PAGES = {path: path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").iterdir())}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[ROOT / page], re.DOTALL)


def test_the_readme_leads_to_a_probability_and_then_to_ones_own_model(tmp_path):
    (tmp_path / ".venv").symlink_to(BIN.parent)
    _, score, train = blocks("README.md", "sh")
    with Server(tmp_path) as server:

        def run(script):
            script = script.replace("localhost:8000", server.url)
            return subprocess.run(
                ["bash", "-ec", script],
                cwd=tmp_path,
                env=server.env | {"no_proxy": "*"},
                capture_output=True,
                check=True,
            ).stdout

        assert json.loads(run(score))["model"] == "demo"
        run(train)
        wait_for(lambda: json.loads(run(score))["model"] == "default")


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
        for target, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", text):
            headings = re.findall(
                r"^#+ (.*)", PAGES[(page.parent / target).resolve() if target else page], re.MULTILINE
            )
            assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                page,
                anchor,
            )
