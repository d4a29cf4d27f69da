import gzip

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

from unhelix.io import read_table, text
from unhelix.io.events import rows_of

BIG = 2**63 + 1
CLEAN = f"hit_id,x,y\n{BIG},-1.5,2\n7,1502.25,-3e-2\n"


def read(folder, content, name="table.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return {key: v.tolist() for key, v in read_table(folder / name, ["x", "y", "hit_id"]).items()}


AS_SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned by blanks": "  " + CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "capitals and units": CLEAN.replace("hit_id,x,y", "Hit ID,X [mm],Y (mm)"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n \n"),
    "title": "Hits of run 7, x and y\n2024,,\n" + CLEAN,
    "numpy's header": "# " + CLEAN.replace(",", " "),
    "comment": CLEAN + "# the end\n",
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "no last newline": CLEAN.strip(),
    "index column": "," + CLEAN.strip().replace("\n", "\n0,"),
    "id with a point": CLEAN.replace("7,", "7.0,"),
    "joined files": CLEAN.replace("\n7", "\nhit_id,x,y\n7"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_table_as_people_save_it_reads_like_a_clean_one(tmp_path, form):
    expected = {"hit_id": [BIG, 7], "x": [-1.5, 1502.25], "y": [2, -0.03]}
    assert read(tmp_path, AS_SAVED[form]) == expected
    assert read(tmp_path, gzip.compress(AS_SAVED[form].encode()), "table.csv.gz") == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("hit_id,x\n1,2\n", "no column 'y'"),
        ("hit_id,x [cm],y\n1,2,3\n", r"no column 'x' \(it has: hit_id, x \[cm\], y"),
        ("hit_id,x,y,x\n1,2,3,4\n", "two columns named 'x'"),
        (CLEAN + "8,1", "line 4: 2 values under 3 column names: is the file truncated"),
        (CLEAN + "8,1,5,2,5\n", "line 4: 5 values"),
        (CLEAN + "8,,3\n", "line 4: x is '', not a number"),
        (CLEAN + "8.5,1,3\n", "not a whole number"),
        (CLEAN + "4.5036E+15,1,3\n", "lost digits"),
        (CLEAN + "9.007199254740993000e+15,1,3\n", "lost digits"),
        (CLEAN + f"{2**64},1,3\n", "too large"),
        ("hit_id;x;y\n1;1,502;2.5\n", "thousands separators"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_faulty_text_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, content)


def test_blocks_join_up_and_faults_name_the_line_of_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 50)
    content = "title\nhit_id,x,y\n" + "".join(f"{i},{i}.5,0\n" for i in range(100))
    assert read(tmp_path, content)["x"] == [i + 0.5 for i in range(100)]
    with pytest.raises(ValueError, match="line 93: x is 'oops'"):
        read(tmp_path, content.replace("90.5", "oops"))


def write(path, columns):
    if path.suffix == ".parquet":
        pq.write_table(pa.table(columns), path)
    elif path.suffix == ".root":
        with uproot.recreate(path) as file:
            file.mktree("hits", {name: ak.Array(values) for name, values in columns.items()})
    else:
        rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
        path.write_bytes(gzip.compress("\n".join([",".join(columns), *rows]).encode()))
    return path


FILES = ["table.csv.gz", "table.parquet", "table.root"]


@pytest.mark.parametrize("name", FILES)
def test_ids_above_2_53_keep_every_digit(tmp_path, name):
    ids = np.array([2**53 + 1, 2**53 + 2, 2**64 - 3], np.uint64)
    path = write(tmp_path / name, {"hit_id": ids})
    assert read_table(path, ["hit_id"])["hit_id"].tolist() == ids.tolist()


@pytest.mark.parametrize("name", FILES)
def test_ids_that_went_through_a_float_are_refused(tmp_path, name):
    with pytest.raises(ValueError, match="save ids as integers"):
        read_table(write(tmp_path / name, {"hit_id": np.array([2.0**60])}), ["hit_id"])


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_truncated_file_is_refused(tmp_path, name, share):
    path = write(tmp_path / name, {"x": np.random.default_rng(1).normal(size=30_000)})
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="truncated"):
        read_table(path, ["x"])


@pytest.mark.parametrize("name", FILES)
def test_lfs_pointer_is_named(tmp_path, name):
    with pytest.raises(ValueError, match="git lfs pull"):
        read(tmp_path, "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", name)


@given(body=st.text(alphabet='0123456789,,,;.-e"# \n\r\tnaif', max_size=60))
def test_any_text_gives_equal_columns_or_a_value_error(tmp_path_factory, body):
    folder = tmp_path_factory.mktemp("text")
    try:
        lengths = {len(values) for values in read(folder, "hit_id,x,y\n" + body).values()}
    except ValueError as error:
        assert "table.csv, line" in str(error)  # noqa: PT017
    else:
        assert len(lengths) == 1


@pytest.mark.parametrize("largest", [300, 2**64 - 1])
def test_ids_are_found_in_their_first_row_whether_they_are_small_or_large(largest):
    rng = np.random.default_rng(0)
    pool = rng.integers(0, largest, 300, np.uint64)
    ids, wanted = rng.choice(pool, 200), np.append(rng.choice(pool, 500), np.uint64(2**64 - 1))
    first = {each: row for row, each in reversed(list(enumerate(ids.tolist())))}
    assert rows_of(wanted, ids).tolist() == [first.get(each, -1) for each in wanted.tolist()]
