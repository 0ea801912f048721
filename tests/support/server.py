import json
import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.data import ROOT, content

BIN = Path(sys.executable).parent


def wait_for(condition, seconds=90):
    """It looks less often as time passes, since looking takes the processor from the trainer."""
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "The condition did not come about."
        time.sleep(min(0.1, 0.01 + waited / 20))
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(home, **settings):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("CLICKODDS_")}
    return kept | {
        f"CLICKODDS_{name.upper()}": str(value) for name, value in (settings | {"home": home}).items()
    }


def form(options):
    return {
        name: json.dumps(value) if isinstance(value, dict | bool) else value
        for name, value in options.items()
    }


class Server:
    """A real service process. `admin` sends the token; `anonymous` does not."""

    def __init__(self, folder, *flags, command=(BIN / "clickodds", "serve"), cwd=ROOT, env=None, **settings):
        self.home, self.log, self.port = folder / "home", folder / "server.log", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = env or environment(self.home, **settings)
        self._command, self._cwd = [*command, "--port", str(self.port), *flags], cwd

    def __enter__(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, env=self.env, cwd=self._cwd, stdout=log, stderr=log
            )
        self.anonymous = httpx.Client(base_url=self.url, timeout=90, trust_env=False)
        try:
            wait_for(self._is_up)
        except BaseException:
            self.process.kill()
            raise
        self.token = self.env.get("CLICKODDS_TOKEN") or Path(self.env["CLICKODDS_HOME"], "token").read_text()
        self.admin = httpx.Client(
            base_url=self.url, timeout=90, trust_env=False, headers={"Authorization": f"Bearer {self.token}"}
        )
        return self

    def _is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.anonymous.get("/healthz").is_success
        except httpx.TransportError:
            return False

    def __exit__(self, *error):
        self.anonymous.close()
        self.admin.close()
        self.process.terminate()
        self.process.wait(30)

    def trainers(self):
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [child] * ("clickodds.jobs.trainer" in child.cmdline())
        return found

    def workers(self, count):
        """Wait until that many have started, since the log was begun."""
        wait_for(lambda: self.log.read_text().count("Application startup complete") >= count)

    def metrics(self):
        """Each sample's value, by its name and then its labels' values in the order of their names."""
        families = text_string_to_metric_families(self.admin.get("/metrics").raise_for_status().text)
        return {
            (
                sample.name.removeprefix("clickodds_"),
                *(sample.labels[name] for name in sorted(sample.labels)),
            ): sample.value
            for family in families
            for sample in family.samples
        }

    def uploads(self):
        return set((self.home / "uploads").iterdir())

    def upload(self, path, *files, **options):
        parts = [("file", (f"data{i or ''}.csv", content(data))) for i, data in enumerate(files)]
        return self.admin.post(path, files=parts, data=form(options))

    def finish(self, response):
        assert response.status_code == 202, response.text

        def ended():
            job = self.admin.get(response.headers["location"]).json()
            return job["state"] not in ("queued", "running") and job

        return wait_for(ended)

    def job(self, *files, **options):
        """Train, under a fresh name unless one is given, and return the finished job."""
        return self.finish(self.upload("/train", *files, **{"model": f"m{uuid.uuid4().hex[:8]}"} | options))

    def train(self, *files, **options):
        job = self.job(*files, **options)
        assert job["promoted"], job["error"] or job["reason"]
        return Remote(self, job)


class Remote:
    """A model that a job made live."""

    def __init__(self, server, job):
        self.server, self.job, self.name, self.report = server, job, job["model"], job["report"]
        self.path = f"/models/{self.name}/versions/{job['version']}"

    def post(self, route, body, **query):
        payload = (
            body
            if isinstance(body, str | bytes)
            else json.dumps(body if isinstance(body, dict) else {"instances": body})
        )
        return self.server.admin.post(route, content=payload, params={"model": self.name, **query})

    def ask(self, route, body, **query):
        response = self.post(route, body, **query)
        assert response.status_code == 200, response.text
        return response.json()

    def proba(self, body):
        return np.array(self.ask("/predict_proba", body)["probabilities"])

    def clicks(self, body):
        return self.proba(body)[:, 1]

    def score(self, data, **options):
        response = self.server.upload("/score", data, model=self.name, **options)
        assert response.status_code == 200, response.text
        return response.json()

    def get(self, suffix="", **query):
        response = self.server.admin.get(self.path + suffix, params=query)
        assert response.status_code == 200, response.text
        return response
