import polars as pl
import pytest

from tests.support.cli import clickodds
from tests.support.data import as_csv, shop
from tests.support.server import Server


def test_no_source_and_no_dask_unless_the_operator_provides_them(server, tmp_path):
    (tmp_path / "log.csv").write_bytes(as_csv(shop()))
    refused = server.admin.post("/train", json={"source": [str(tmp_path / "log.csv")]})
    assert refused.status_code == 422 and "which allows none" in refused.text
    assert "CLICKODDS_DASK_SCHEDULER" in server.upload("/train", shop(), engine="dask").text


@pytest.fixture
def logs(tmp_path):
    for folder in ("logs/day=1", "logs/day=2", "logs/links", "logs-private"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "logs/day=1/part [1].csv").write_bytes(as_csv(shop()))
    (tmp_path / "logs/day=1/_SUCCESS").touch()
    pl.DataFrame(shop(400)).write_parquet(tmp_path / "logs/day=2/part.parquet")
    (tmp_path / "logs-private/secret.csv").write_text("secret,click\n1,0\n2,1\n")
    (tmp_path / "logs/links/out.csv").symlink_to(tmp_path / "logs-private/secret.csv")
    return tmp_path / "logs"


def test_files_are_read_in_place_and_only_under_a_prefix(logs, tmp_path):
    with Server(tmp_path, source_prefixes=f"/nowhere, {logs}") as server:
        for request, rows in (
            ({"json": {"source": [f"{logs}/day=*/*"]}}, 1_000),
            ({"params": {"source": [f"{logs}/day=1", f"{logs}/day=1/part [1].csv"]}}, 600),
            ({"data": {"source": f"{logs}/day=2"}, "files": {"file": as_csv(shop(100))}}, 500),
        ):
            assert server.finish(server.admin.post("/train", **request))["report"]["rows"] == rows
        for outside in (
            f"{logs}-private",
            f"{logs}*",
            f"{logs}/../logs-private",
            f"{logs}/links/out.csv",
            "logs",
            "file:///",
            "/\0",
        ):
            assert server.admin.post("/train", json={"source": [outside]}).status_code == 422
        for linked in (f"{logs}/links", f"{logs}/*/*.csv"):
            error = server.finish(server.admin.post("/train", json={"source": [linked]}))["error"]
            assert "is not under a prefix" in error and "secret" not in error
    assert len(list(logs.glob("day=*/*"))) == 3
    assert "400 rows" in clickodds("train", "--source", logs / "day=2", source_prefixes=logs).stdout
    assert "Give a file, or a source" in clickodds("train", status=1).stderr
