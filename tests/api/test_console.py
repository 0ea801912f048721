"""The console in a browser. Every test also checks for console errors, dialogs and outside requests."""

import base64
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, sign_in
from tests.support.data import as_csv, shop
from tests.support.logs import shuffled
from tests.support.server import Server

MARKUP = "<img src=x onerror=alert(1)>"
QUOTES = 'it\'s "$(id)" `id` \\'

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("console")) as server, chromium() as browser:
        yield server, browser


@pytest.fixture
def server(service):
    return service[0]


@pytest.fixture
def refusals():
    """The statuses that a test provokes, which a browser logs whatever the page does."""
    return []


@pytest.fixture
def page(service, refusals):
    (server, browser), errors, requested = service, [], []
    with browser.new_page() as page:
        page.on(
            "console", lambda message: message.type in ("error", "warning") and errors.append(message.text)
        )
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: errors.append(dialog.message))
        page.on("request", lambda request: requested.append(request.url))
        sign_in(page, server)
        yield page
        assert page.locator('img[src="x"]').count() == 0
    assert [re.sub(r"Failed to load.*status of (\d+).*", r"\1", error) for error in errors] == refusals
    assert [url for url in requested if not url.removeprefix("blob:").startswith(server.url)] == []


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def drop(page, data, model):
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Train").click()
    page.get_by_label("Model name").fill(model)
    page.get_by_label("Model name").blur()
    make = """(text) => {
        const data = new DataTransfer();
        data.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], "log.csv"));
        return data;
    }"""
    page.locator(".drop").dispatch_event(
        "drop", {"dataTransfer": page.evaluate_handle(make, base64.b64encode(data).decode())}
    )


def settled(page):
    expect(page.locator('[aria-busy="true"]')).to_have_count(0)


def train(page, outcome):
    settled(page)
    press(page, "Start training")
    expect(page.get_by_text(outcome)).to_be_visible()


def test_a_first_visit_offers_the_sample(page):
    press(page, "Use the sample log")
    expect(page.get_by_text("50,000", exact=True)).to_be_visible()
    train(page, "Version 1 is live")
    press(page, "Open version 1", "link")
    expect(page.get_by_text(re.compile(r"Puts a click above a non-click 74\.\d%"))).to_be_visible()
    settled(page)
    assert page.get_by_role("img", name="Calibration").evaluate(
        "(image) => image.decode().then(() => image.naturalWidth)"
    )
    page.set_viewport_size({"width": 360, "height": 700})
    for tab in ("Versions", "Coefficients", "Try it", "Live", "Overview"):
        press(page, tab, "link")
        expect(page.locator(".tabs [aria-current]")).to_have_text(tab)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    with page.expect_response(re.compile("theme=dark")):
        press(page, "Light or dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def hostile(seed):
    data = shop(2_000, seed)
    levels = np.where(data["device"] == "ios", QUOTES, np.char.add(MARKUP, data["device"]))
    return {
        "价格": data["price"],
        "年龄": data["age"],
        MARKUP: levels,
        "__proto__": data["age"] % 3,
        "备注": data["price"],
        "点击": data["click"],
    }


def test_upload_train_inspect_score_and_roll_back(page, server):
    drop(page, as_csv(hostile(0)), "广告")
    expect(page.get_by_label("Label column")).to_have_value("点击")
    expect(page.get_by_text(f"{hostile(0)['点击'].mean():.1%}")).to_be_visible()
    for name, role in (("年龄", "category"), ("备注", "leave out")):
        settled(page)
        page.get_by_label(f"Type of {name}").select_option(label=role)
    train(page, "Version 1 is live")
    features = server.admin.get("/models/广告/versions/1").json()["features"]
    assert [(one["name"], one["type"]) for one in features] == [
        ("价格", "number"),
        ("年龄", "category"),
        (MARKUP, "category"),
        ("__proto__", "number"),
    ]
    drop(page, as_csv(hostile(1)), "广告")
    expect(page.get_by_label("Type of 备注")).to_have_value("ignore")
    train(page, "Version 2 is live")

    press(page, "Open version 2", "link")
    expect(page.get_by_text(re.compile(r"Version 1: 0\.\d{3}")).first).to_be_visible()
    expect(page.locator(".bars").get_by_text(MARKUP)).to_be_visible()
    press(page, "Coefficients", "link")
    page.get_by_label("Search").fill("$(ID")
    expect(page.locator("tbody td").nth(1)).to_have_text(QUOTES)
    expect(page.locator("tbody tr")).to_have_count(1)

    press(page, "Try it", "link")
    row = {"价格": 2.5, "年龄": "30", MARKUP: QUOTES, "__proto__": 1}
    for name, value in row.items():
        page.get_by_label(name).fill(str(value))
    expected = server.anonymous.post("/predict_proba?model=广告", json={"instances": [row]}).json()[
        "probabilities"
    ]
    expect(page.locator("output")).to_have_text(f"{100 * expected[0][1]:.3g}%")
    settled(page)
    curl, python = page.locator("pre").all_inner_texts()
    direct = server.env | {"no_proxy": "*"}
    assert json.loads(subprocess.check_output(["bash", "-c", curl], env=direct))["probabilities"] == expected
    assert json.loads(subprocess.check_output([sys.executable, "-c", python], env=direct)) == expected

    press(page, "Live", "link")
    expect(page.get_by_text("From 3 rows sampled")).to_be_visible()
    server.anonymous.post("/predict?model=广告", json={"instances": [row] * 500})
    expect(page.get_by_role("row").filter(has_text=MARKUP)).to_contain_text("Drifted")
    expect(page.locator(".tile").first.locator("polyline")).to_have_attribute("points", re.compile(r",0\.16"))

    page.get_by_role("button", name="Roll back to version 1").press("Enter")
    page.get_by_role("dialog").get_by_role("button", name="Roll back").press("Enter")
    expect(page.get_by_text("Version 1 is live")).to_be_visible()
    assert server.anonymous.post("/predict?model=广告", json={"instances": [row]}).json()["version"] == 1


def test_a_version_that_was_held_back_says_why_and_can_be_promoted(page, server):
    name = server.train(shop(), ignore=["device"], solver="gd", max_iter=50, C=[0.1, 10]).name
    server.job(shuffled(shop()), model=name)
    page.goto(f"{server.url}/console#/models/{name}")
    for title in ("The fit", "Training curves", "Score against C", "ROC curve"):
        expect(page.get_by_role("img", name=title)).to_be_visible()
    press(page, "See why", "link")
    expect(page.get_by_text("Check that the labels belong")).to_be_visible()
    press(page, "Promote version 2")
    page.keyboard.press("Escape")
    assert server.admin.get(f"/models/{name}").json()["live_version"] == 1
    press(page, "Promote version 2")
    page.get_by_role("dialog").get_by_role("button", name="Promote").click()
    expect(page.get_by_text("Version 2 is live")).to_be_visible()


def test_a_failure_shows_its_cause_and_line(page, refusals):
    drop(page, as_csv(shop() | {"price": [1, "<b>abc", *shop()["price"][2:]]}), "broken")
    refusals += ["422"]
    expect(page.get_by_role("alert")).to_contain_text("line 3, column 'price': '<b>abc'")
    train(page, "Training failed")
    expect(page.get_by_role("alert")).to_contain_text("line 3, column 'price': '<b>abc'")


def test_any_option_can_be_given(page, server):
    drop(page, as_csv(shop()), "options")
    page.get_by_text("More options").click()
    page.get_by_role("textbox", name="Options").fill("C = 0.5\n\npreprocess=none")
    page.get_by_label("Go live").focus()
    page.get_by_label("Go live").select_option(label="Not yet")
    settled(page)
    page.get_by_label("Value that is a click").select_option("0")
    train(page, "Version 1 is stored, but not live")
    version = server.admin.get("/models/options/versions/1").json()
    assert (version["classes"], version["report"]["C"], version["options"]["preprocess"]) == (
        [1, 0],
        0.5,
        "none",
    )


def test_a_job_shows_its_progress_and_is_cancelled(page, server):
    job = server.upload("/train", shop(), model="endless", solver="gd", max_iter=10**9, tol=0, C=1).json()[
        "id"
    ]
    press(page, "Jobs", "link")
    page.locator(f'a[href$="{job}"]').click()
    expect(page.locator('[aria-current="step"]')).to_have_text("Fitting")
    assert 0.5 < page.get_by_role("progressbar").evaluate("(bar) => bar.value") < 1
    press(page, "Cancel")
    expect(page.get_by_text("Nothing was changed")).to_be_visible()
    assert server.admin.get(f"/jobs/{job}").json()["state"] == "cancelled"


def test_signing_in_and_wrong_addresses(page, server, refusals):
    page.goto(f"{server.url}/console/#/models/absent")
    expect(page.get_by_role("alert")).to_contain_text("There is no model 'absent'")
    press(page, "Sign out")
    expect(page.get_by_text("clickodds token").first).to_be_visible()
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_have_text("That is not the admin token.")
    refusals += ["404", "401"]
    policy = server.anonymous.get("/console").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
