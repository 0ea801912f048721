"""PostgreSQL, an S3 server and a Dask cluster: the real programs, on loopback."""

import os
import shutil
import signal
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import httpx
import psycopg

from tests.support.data import program
from tests.support.server import BIN, free_port, wait_for


class _System:
    def __enter__(self):
        self.folder = Path(mkdtemp())
        self.prepare()
        self.start()
        return self

    def run(self, *command, **options):
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                list(map(str, command)), cwd=self.folder, stdout=log, stderr=log, **options
            )

    def wait(self, answers):
        def ready():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with suppress(psycopg.OperationalError, httpx.HTTPError):
                return answers()

        wait_for(ready)

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class PostgreSQL(_System):
    def prepare(self):
        # Debian keeps the server off the PATH, and the server will not run as root.
        self._bin = Path(
            max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or program("initdb")
        ).parent
        self._user = {"user": "nobody"} if os.geteuid() == 0 else {}
        self.port = free_port()
        self.url = f"postgresql://test@127.0.0.1:{self.port}"
        if self._user:
            shutil.chown(self.folder, **self._user)
        flags = ["--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        assert self.run(self._bin / "initdb", "data", *flags, **self._user).wait() == 0

    def start(self):
        self.process = self.run(
            self._bin / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", "", **self._user
        )
        self.wait(lambda: self.execute("SELECT 1"))

    def stop(self):
        self.process.send_signal(signal.SIGQUIT)  # as in a crash
        self.process.wait()

    def execute(self, statement):
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            return connection.execute(statement)

    def new_database(self):
        self.execute(f"CREATE DATABASE {(name := f'd{uuid.uuid4().hex}')}")
        return f"{self.url}/{name}"


class S3(_System):
    """SeaweedFS."""

    def prepare(self):
        self._weed, self._ports = program("weed"), {}
        for part in ("master", "volume", "filer", "s3"):
            self._ports |= {f"{part}.port": free_port(), f"{part}.port.grpc": free_port()}
        self.url, self.bucket = f"http://127.0.0.1:{self._ports['s3.port']}", f"b{uuid.uuid4().hex[:8]}"
        self.variables = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
            "AWS_REGION": "us-east-1",
            "NO_PROXY": f"127.0.0.1,{os.environ.get('NO_PROXY', '')}",
        }

    def start(self):
        flags = {
            "ip": "127.0.0.1",
            "dir": ".",
            "master.peers": "none",
            "s3.port.iceberg": 0,
            "volume.max": 20,
            "master.volumeSizeLimitMB": 1_000,
        }
        flags |= {"filer.localSocket": self.folder / "filer.sock", "s3.localSocket": self.folder / "s3.sock"}
        given = (f"-{name}={value}" for name, value in (flags | self._ports).items())
        self.process = self.run(self._weed, "server", "-s3", *given, env=os.environ | self.variables)
        self.wait(lambda: httpx.get(f"{self.url}/healthz", trust_env=False).is_success)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def new_folder(self):
        return f"s3://{self.bucket}/{uuid.uuid4().hex}"


class Dask(_System):
    """A scheduler, and workers of one thread each. `variables` are given to them all."""

    def __init__(self, scheme="tcp", **variables):
        self._scheme, self._env = scheme, os.environ | variables

    def prepare(self):
        self.port, self.workers = free_port(), []
        self.address = f"{self._scheme}://127.0.0.1:{self.port}"

    def start(self):
        self._quiet = [
            "--host",
            "127.0.0.1",
            "--protocol",
            self._scheme,
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        self.process = self.run(BIN / "dask", "scheduler", "--port", self.port, *self._quiet, env=self._env)
        self.add_workers(2)

    def add_workers(self, count):
        flags = [
            "--nthreads",
            1,
            "--no-nanny",
            "--memory-limit",
            0,
            "--local-directory",
            self.folder,
            *self._quiet,
        ]
        self.workers += [
            self.run(BIN / "dask", "worker", self.address, *flags, env=self._env) for _ in range(count)
        ]
        self.wait(lambda: (self.folder / "log").read_text().count("Registered to:") >= len(self.workers))

    def stop(self):
        for process in (*self.workers, self.process):
            process.kill()
            process.wait()
