import gzip
import io
import json
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression

from clickodds.errors import DataError, InvalidInput, TooLarge
from clickodds.settings import Settings
from tests.support.data import as_csv, draw, rows_of, shop
from tests.support.local import fit, read, texts

DATA = {
    "price": [0.1234567890123, None, 3.0, 4.5] * 10,
    "ad": ["9007199254740993", "007", None, "x"] * 10,
    "count": [1, 2, 3, None, 5] * 8,
    "seen": [datetime(2024, 3, 1 + i % 9, i % 24, 5) for i in range(40)],
    "member": [True, False, False, True, True] * 8,
    "click": [0, 1, 1, 0, 0, 1, 0, 0] * 5,
}
ROWS = json.loads(json.dumps(rows_of(DATA), default=str))


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(rows, notes=False):
    book = openpyxl.Workbook()
    if notes:
        book.active.append(["See the next sheet"])
    sheet = book.create_sheet("log") if notes else book.active
    for row in rows:
        sheet.append(row)
    return written(book.save)


TABLE = [list(DATA), *(list(row.values()) for row in rows_of(DATA))]
FORMATS = {
    "parquet": written(pl.DataFrame(DATA).write_parquet),
    "parquet with categories and an index": written(
        pl.DataFrame(DATA).cast({"ad": pl.Categorical}).with_row_index("__index_level_0__").write_parquet
    ),
    "arrow": written(pl.DataFrame(DATA).write_ipc),
    "arrow stream": written(pl.DataFrame(DATA).write_ipc_stream),
    "json": json.dumps(ROWS, indent=1),
    "json under a key": json.dumps({"count": 40, "rows": ROWS}),
    "json columns": json.dumps(DATA, default=str),
    "pandas json": pd.DataFrame(ROWS).to_json(double_precision=15),
    "pandas split json": pd.DataFrame(ROWS).to_json(orient="split", double_precision=15),
    "json lines without nulls": "\n".join(
        json.dumps({k: v for k, v in row.items() if v is not None}) for row in ROWS
    ),
    "json lines in gzip": gzip.compress("\r\n".join(map(json.dumps, ROWS)).encode("utf-8-sig")),
    "xlsx": workbook(TABLE),
    "xlsx with a title, on its second sheet": workbook([["Clicks"], [], *TABLE], notes=True),
}


@pytest.mark.parametrize("data", FORMATS.values(), ids=FORMATS)
def test_every_format_gives_the_model_of_the_csv(data):
    expected, model = (fit(file, C=1, test_size=0) for file in (as_csv(DATA), data))
    assert (
        model.types
        == expected.types
        == {"price": "number", "ad": "category", "count": "number", "seen": "time", "member": "number"}
    )
    np.testing.assert_allclose(model.clicks(ROWS), expected.clicks(ROWS), atol=1e-9)


def test_several_files_are_one_table():
    first, second = "a,b\n1,x\n", "b;a\ny;2\n"
    assert texts(read(first, second, "3,z\n", "a,b\n", '{"a": 4, "b": "w"}')) == {
        "a": list("1234"),
        "b": list("xyzw"),
    }
    with pytest.raises(DataError, match=r"data1\.csv: its columns are not those of data\.csv.*'b', 'c'"):
        read(first, "a,c\n1,2\n")
    with pytest.raises(DataError, match=r"data1\.csv, line 3, column 'price': 'abc'"):
        fit(shop(), "price,age,device,click\n1,30,web,0\nabc,30,web,0\n")


def test_nested_objects_and_late_keys():
    rows = [{"user": {"age": 3}, "click": 0}] * 12_000 + [{"user": {"age": 4, "city": "Oslo"}, "click": 1}]
    found = texts(read("\n".join(map(json.dumps, rows))))
    assert (found["user.age"][-2:], found["user.city"][-2:]) == (["3", "4"], ["", "Oslo"])


def test_libsvm_gives_scikit_learns_model_and_scores_sparse_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 12)) * (random.random((300, 12)) < 0.3)
    y = 2 * draw(random, X @ random.normal(size=12)) - 1
    data = written(
        lambda out: dump_svmlight_file(X, y, out, zero_based=False, comment="a test", query_id=np.arange(300))
    )
    model = fit(data, C=1, test_size=0)
    rows = [{str(i + 1): value for i, value in enumerate(row) if value} | {"99": 5} for row in X]
    assert model.signature.classes == [-1, 1]
    np.testing.assert_allclose(
        model.proba(rows), LogisticRegression(tol=1e-10).fit(X, y).predict_proba(X), atol=1e-4
    )
    with pytest.raises(InvalidInput, match="whole numbers"):
        model.proba([{"price": 1}])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("1 1:2\n" * 30 + "0 2:x\n", "line 31: '2:x' is not a LIBSVM pair"),
        ('{"a": 1}\n{"a": 2}\n{"a": \n', "line 3: this is not valid JSON"),
        ('{"a": 1}\n[2]\n', "line 2: expected an object"),
        ("[[1, 2], [3]]", "row 2: expected a list of 2 values"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "no rows"),
        (FORMATS["parquet"][:-20], "parquet file cannot be read"),
        (FORMATS["arrow"][:200], "arrow file cannot be read"),
        (FORMATS["xlsx"][:200], "not a readable xlsx"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_broken_file_is_named(data, message):
    with pytest.raises(DataError, match=f"data.csv.*{message}"):
        read(data)


def test_a_formula_error_is_not_blanked():
    assert texts(read(workbook([["a", "b"], [1, "#DIV/0!"], [2, 3]])))["b"] == ["#DIV/0!", "3"]


def far_corner():
    """A workbook of two cells, one of them the last that Excel has, with no honest `dimension`."""
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    source, out = zipfile.ZipFile(io.BytesIO(written(book.save))), io.BytesIO()
    with source, zipfile.ZipFile(out, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"A1:XFD1048576", b"A1:A1"))
    return out.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(b"1,0\n" * 1_000_000),
        written(pl.DataFrame({"a": np.zeros(1_000_000)}).write_parquet),
        far_corner(),
    ],
    ids=["gzip", "parquet", "xlsx"],
)
def test_a_small_file_may_not_inflate_past_the_limit(data):
    assert len(data) < 100_000
    with pytest.raises(TooLarge, match="CLICKODDS_MAX_INFLATED_SIZE"):
        read(data, settings=Settings(max_inflated_size="1MB"))


@pytest.mark.parametrize("name", ["parquet", "json", "xlsx"])
def test_columns_are_limited(name):
    with pytest.raises(TooLarge, match="CLICKODDS_MAX_COLUMNS"):
        read(FORMATS[name], settings=Settings(max_columns=5))
