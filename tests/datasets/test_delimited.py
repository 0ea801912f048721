import csv
import gzip
import io

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from clickodds.datasets import delimited
from clickodds.errors import DataError
from tests.support.local import read, texts

CLEAN = "price,city,click\n1.5,Paris,0\n20,Lyon,1\n,Paris,1\n4,,0\n"
EXPECTED = {
    "price": ["1.5", "20", "", "4"],
    "city": ["Paris", "Lyon", "Paris", ""],
    "click": ["0", "1", "1", "0"],
}
LINES = CLEAN.splitlines()


def lines(change):
    return "".join(f"{change(i, line)}\n" for i, line in enumerate(LINES))


SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "title": "Clicks, week 3\n\n" + CLEAN,
    "padded title": "Clicks,,\nExported today,,\n,,\n" + CLEAN,
    "title of the header's width": "Clicks,week 3,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# made by a script\n# version 2\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("Lyon,1\n", "Lyon,1\n\n,,\n  \n , ,\n") + "\n\n",
    "padded cells": CLEAN.replace(",", " ,  "),
    "quoted": lines(lambda i, line: '"' + line.replace(",", '","') + '"'),
    "quoted after spaces": lines(lambda i, line: '"' + line.replace(",", '", "') + '"'),
    "trailing separator": lines(lambda i, line: line + ","),
    "trailing separator on rows": lines(lambda i, line: line + "," * bool(i)),
    "trailing separator on header": lines(lambda i, line: line + "," * (not i)),
    "pandas index": lines(lambda i, line: f"{i - 1 if i else ''},{line}"),
    "pandas index saved twice": lines(lambda i, line: f"{i},{i},{line}" if i else f",Unnamed: 0,{line}"),
    "R write.csv": lines(lambda i, line: f'"{i or ""}",{line}'),
    "R write.table": lines(lambda i, line: f'"{i}",{line}' if i else line),
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd in two frames": zstandard.compress(CLEAN[:20].encode()) + zstandard.compress(CLEAN[20:].encode()),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_file_as_saved_reads_like_the_clean_one(data):
    assert texts(read(data)) == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "价格,城市,点击\n1,北京,是\n2,上海,否\n"),
        ("big5", "學習時間,城市,通過考試\n1,臺北,是\n2,高雄,否\n"),
        ("cp1252", "prix,ville,cliqué\n1,Zürich,oui\n2,São Paulo,non\n"),
        ("cp1252", "price,city,click\n" + "1,Paris,0\n" * 200_000 + "2,Málaga,1\n"),
    ],
    ids=["gbk", "big5", "cp1252", "cp1252 far in"],
)
def test_legacy_encodings(encoding, text):
    assert texts(read(text.encode(encoding))) == texts(read(text))


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2,0\n3,4,1\n", ["column_1", "column_2", "column_3"], 2),
        ("?,a,0\n3,b,1\n", ["column_1", "column_2", "column_3"], 2),
        ("1,,\n3,b,1\n4,c,0\n", ["column_1", "column_2", "column_3"], 3),
        ("a,yes\nb,no\na,no\nb,yes\n", ["column_1", "column_2"], 4),
        ("1.5 2 0\n3  4.5 1\n", ["column_1", "column_2", "column_3"], 2),
        ("1,5;2,5;0\n3,5;4,5;1\n", ["column_1", "column_2", "column_3"], 2),
        ("colour,bought\nred,yes\nblue,no\n", ["colour", "bought"], 2),
        ("0,1,2\n0.5,7,0\n1.5,8,1\n", ["0", "1", "2"], 2),
        ("2023,2024,won\n1,2,0\n3,4,1\n", ["2023", "2024", "won"], 2),
        ("tags,click\na|b,0\nc|d,1\n", ["tags", "click"], 2),
        ("3,ios,click\n4,web,no_click\n5,ios,click\n", ["column_1", "column_2", "column_3"], 3),
        ("hours\n1\n2\n", ["hours"], 2),
    ],
)
def test_a_header_is_told_from_data(text, names, rows):
    table = read(text)
    assert (list(table.columns), table.rows) == (names, rows)


def test_each_guess_is_reported_and_has_an_option():
    data = "Titre\nprix;été\n1,5;a\n2,5;b\n".encode("cp1252")
    guessed = read(data).files[0].reading
    assert guessed.model_dump(include={"encoding", "separator", "header", "skip_rows", "decimal"}) == {
        "encoding": "cp1252",
        "separator": ";",
        "header": True,
        "skip_rows": 1,
        "decimal": ",",
    }
    assert texts(read(data, encoding="cp1251", separator=";", header=False, skip_rows=1))["column_2"] == [
        "йtй",
        "a",
        "b",
    ]


MANY = "a,b,c\n" + "1,x,0\n" * 500


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("a,b\n", "no rows"),
        (MANY + "1,x\n" + "1,x,0\n", "line 502: expected 3 fields.*found 2"),
        (MANY + "1,x,0,9\n", "line 502: expected 3 fields.*found 4"),
        (MANY + "1,x\n1,x,0,\n", "line 502"),
        (MANY + '\n"two\nlines",x,0\n1,x\n', "line 505"),
        (MANY + '1,x,"0\n1,x,0\n', "line 502: this row has a broken quote"),
        ("1,2\n" + "1,2,0\n" * 9, "line 1: expected 3"),
        ("a,b,a\n1,2,3\n", "'a' twice"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not text"),
        (gzip.compress(MANY.encode())[:-12], "gzip data is damaged or cut short"),
        (zstandard.compress(MANY.encode())[:-3], "zstd data is damaged or cut short"),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_a_broken_file_is_named_with_its_line(data, message):
    with pytest.raises(DataError, match=f"data.csv.*{message}"):
        read(data)


def test_the_wrong_encoding_is_named():
    with pytest.raises(DataError, match=r"line 502.*`encoding`"):
        read((MANY + "1,é,0\n").encode("cp1252"), encoding="utf-8")


CELLS = st.text(st.sampled_from("ab1 ,;\t\"\n'é中"), max_size=5)


@settings(max_examples=400)
@given(
    rows=st.lists(st.tuples(CELLS, st.integers(0, 9).map(str), CELLS), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    stretch=st.sampled_from([1, 30, 10_000]),
)
def test_whatever_the_csv_module_writes_comes_back_with_its_line(rows, separator, quoting, ending, stretch):
    text, starts = io.StringIO(), []
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending)
    for row in [("a", "b", "c"), *rows]:
        starts.append(text.getvalue().count("\n") + 1)
        writer.writerow(row)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_STRETCH", stretch)
        table = read(text.getvalue(), separator=separator, header=True)
    assert list(zip(*texts(table).values(), strict=True)) == [
        tuple(cell.strip() for cell in row) for row in rows
    ]
    assert table.lines.tolist() == starts[1:]


def test_inch_marks_are_text():
    assert texts(read('size,n\n5" screen,1\n6" x 7" frame,2\n8" disc,3\n'))["size"] == [
        '5" screen',
        '6" x 7" frame',
        '8" disc',
    ]
