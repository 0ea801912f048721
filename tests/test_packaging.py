"""Installs that use nothing from the checkout at run time. They need a package index."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from clickodds.settings import Settings
from tests.support.data import ROOT, program, shop
from tests.support.server import BIN, Server, environment


def serves(server):
    assert server.anonymous.post("/predict", json={"instances": []}).json()["model"] == "demo"
    assert (
        server.anonymous.get("/console").is_success
        and server.anonymous.get("/console/model/page.js").is_success
    )
    assert server.anonymous.get("/swagger/swagger-ui-bundle.js").is_success


def test_the_dockerfile_builds_a_working_service(tmp_path):
    """Its steps run here, with its absolute paths moved into a scratch folder. Only useradd is left out."""
    text = re.sub(r"\\\n", "", (ROOT / "Dockerfile").read_text())
    text = re.sub(r"(?<=[ =])/(src|opt|data)\b", lambda path: f"{tmp_path}{path[0]}", text)
    steps = [line.split(None, 1) for line in text.splitlines() if line and not line.startswith("#")]
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("CLICKODDS_", "NUMBA_", "VIRTUAL_ENV"))
    }
    env["PATH"] = f"{BIN}:{env['PATH']}"
    for instruction, rest in steps:
        if instruction == "WORKDIR":
            (folder := Path(rest)).mkdir(parents=True, exist_ok=True)
        elif instruction == "COPY" and not rest.startswith("--from"):
            *sources, target = rest.split()
            for source in sources:
                if (ROOT / source).is_dir():
                    shutil.copytree(
                        ROOT / source, folder / target, ignore=shutil.ignore_patterns("__pycache__")
                    )
                else:
                    (folder / target).mkdir(exist_ok=True)
                    shutil.copy(ROOT / source, folder / target)
        elif instruction in ("ARG", "ENV"):
            env |= dict(pair.replace("$PATH", env["PATH"]).split("=", 1) for pair in shlex.split(rest))
        elif instruction == "RUN" and not rest.startswith("useradd"):
            subprocess.run(rest, shell=True, check=True, cwd=folder, env=env)
    with zipfile.ZipFile(next((tmp_path / "src" / "dist").glob("*.whl"))) as wheel:
        assert {name.partition("/")[0].partition("-")[0] for name in wheel.namelist()} == {"clickodds"}
    # Only what the last stage copies is left.
    for path in (tmp_path / "src", tmp_path / "opt" / "builder"):
        shutil.rmtree(path)
    last = dict(steps)
    assert last["USER"] not in ("0", "root")
    with Server(
        tmp_path, "--host", "127.0.0.1", command=json.loads(last["CMD"]), cwd=folder, env=env
    ) as server:
        serves(server)
        assert server.train(shop()).get("/plots/roc").content.startswith(b"<?xml")
        check = json.loads(last["HEALTHCHECK"].partition("CMD ")[2].replace("8000", str(server.port)))
        assert subprocess.run(check, env=env).returncode == 0
    assert subprocess.run(check, env=env, capture_output=True).returncode == 1


def test_a_git_url_installs_a_working_service(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--no-build-isolation",
            "--target",
            tmp_path / "site",
            f"git+{ROOT.as_uri()}",
        ],
        check=True,
    )
    # Through PYTHONPATH the dependencies are borrowed, while the editable install stays out of sight.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    python = tmp_path / "venv" / "bin" / "python"
    env = environment(tmp_path / "home") | {
        "PYTHONPATH": f"{tmp_path / 'site'}:{sysconfig.get_path('purelib')}"
    }
    with Server(
        tmp_path,
        command=(python, tmp_path / "site" / "bin" / "clickodds", "serve", "--no-trainer"),
        cwd=tmp_path,
        env=env,
    ) as server:
        serves(server)
        assert server.admin.get("/models/demo/versions/1").json()["artifact"].startswith(str(tmp_path))


def composed(*flags):
    plugin = (
        shutil.which("docker")
        and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    command = ["docker", "compose"] if plugin else [program("docker-compose")]
    return json.loads(subprocess.check_output([*command, *flags, "config", "--format", "json"], cwd=ROOT))


def test_compose_keeps_state_in_a_volume_and_the_port_on_loopback():
    (service,) = composed()["services"].values()
    assert [(port["host_ip"], port["target"]) for port in service["ports"]] == [("127.0.0.1", 8000)]
    assert [(volume["type"], volume["target"]) for volume in service["volumes"]] == [("volume", "/data")]


def test_the_cluster_publishes_only_its_gateway_and_its_settings_are_valid(monkeypatch):
    cluster = composed("--profile", "cluster")
    services = {
        name: one for name, one in cluster["services"].items() if name not in ("clickodds", "gateway")
    }
    assert [port["host_ip"] for port in cluster["services"]["gateway"]["ports"]] == ["127.0.0.1"]
    assert cluster["networks"]["inside"]["internal"] and len(services) == 6
    assert all("ports" not in one and list(one["networks"]) == ["inside"] for one in services.values())
    for name, value in services["replica"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings = Settings()
    assert (
        settings.database_url
        and settings.storage_url
        and settings.dask_scheduler
        and settings.source_prefixes
    )
    for one in services.values():
        if "build" in one:
            assert (ROOT / "requirements" / f"{one['build']['args']['REQUIREMENTS']}.txt").exists()
            subprocess.run(
                [BIN / one["command"][0], *one["command"][1:], "--help"], check=True, capture_output=True
            )


def test_the_lock_files_are_hashed_and_name_no_index():
    for path in (ROOT / "requirements").iterdir():
        entries = path.read_text().replace("\\\n", "").splitlines()
        assert entries and all(
            "==" in entry and "--hash=sha256:" in entry and "://" not in entry for entry in entries
        )
