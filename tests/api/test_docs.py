"""/docs in a browser, and the OpenAPI document behind it."""

import subprocess

from tests.support.browser import chromium
from tests.support.data import as_csv, shop
from tests.support.server import BIN, Server, wait_for


def test_docs_work_offline_and_their_examples_succeed(tmp_path):
    (tmp_path / "shop.csv").write_bytes(as_csv(shop()))
    with Server(tmp_path) as server, chromium() as browser:
        page, requested = browser.new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{server.url}/docs")

        def operation(method, path):
            block = page.locator(f'.opblock-{method}:has([data-path="{path}"])')
            block.locator(".opblock-summary-control").click()
            return block

        def execute(block):
            with page.expect_response(lambda response: response.request.resource_type == "fetch") as caught:
                block.get_by_role("button", name="Execute").click()
            assert caught.value.ok, caught.value.text()
            return caught.value

        assert execute(operation("post", "/predict_proba")).json()["model"] == "demo"
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".auth-container input").fill(server.token)
        page.get_by_role("button", name="Apply credentials").click()
        page.get_by_role("button", name="Close").first.click()
        for method, path in (("post", "/explain"), ("get", "/models/{name}/versions/{version}/coefficients")):
            execute(operation(method, path))
        train = operation("post", "/train")
        train.locator("input[type=file]").set_input_files(tmp_path / "shop.csv")
        job = f"/jobs/{execute(train).json()['id']}"
        assert wait_for(lambda: server.admin.get(job).json()["promoted"])
        assert server.admin.get("/models/default/versions/1").json()["options"] == {}
        assert all(url.startswith((server.url, "data:")) for url in requested)


def test_every_json_example_succeeds(server):
    tried = 0
    for path, operations in server.anonymous.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            values = {
                item["name"]: item.get("example")
                for item in operation.get("parameters", ())
                if item["in"] == "path"
            }
            if None in values.values() or path.endswith(("rollback", "versions")) or method == "delete":
                continue  # these need a job, a file, or two versions
            for example in [item["value"] for item in body.get("examples", {}).values()] or [
                body.get("example")
            ]:
                response = server.admin.request(method, path.format(**values), json=example)
                assert response.is_success, (path, response.text)
                assert response.status_code != 202 or server.finish(response)["promoted"]
                tried += 1
    assert tried > 20


def test_schemathesis_finds_no_server_error(tmp_path):
    with Server(tmp_path, max_queued_jobs=10_000) as server:
        server.train(shop(), model="example")
        checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
        command = [
            BIN / "schemathesis",
            "run",
            f"{server.url}/openapi.json",
            "--header",
            f"Authorization: Bearer {server.token}",
        ]
        flags = [
            "--checks",
            checks,
            "--seed",
            "1",
            "--max-examples",
            "25",
            "--phases",
            "examples,coverage,fuzzing",
            "--generation-database",
            "none",
        ]
        done = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        wait_for(
            lambda: {job["state"] for job in server.admin.get("/jobs?limit=1000").json()["jobs"]}.isdisjoint(
                {"queued", "running"}
            )
        )
        assert "Traceback" not in server.log.read_text(), server.log.read_text()
