import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from unhelix import InputError
from unhelix.storage import modelfile, ownership
from unhelix.storage.output import refuse_existing, root_file, staged_file, staged_folder

OURS = json.dumps(modelfile.stamp("toy", 1))


def tree(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


def test_overwrite_spares_files_that_others_wrote(tmp_path):
    (tmp_path / "a.json").write_text('{"thickness": 0.2}')
    (tmp_path / "b.csv").write_text("hit_id,particle_id\n1,2\n")
    pq.write_table(pa.table({"x": [1]}), tmp_path / "c.parquet")
    np.savez(tmp_path / "d.npz", traces=[1], rate=2)
    with root_file(tmp_path / "e.root") as file:
        file.mktree("tracks", {"pt": np.ones(2)})
    for path in tmp_path.iterdir():
        with pytest.raises(FileExistsError, match="not a result of unhelix"):
            refuse_existing(path, overwrite=True)


def test_an_input_is_spared_under_any_name(tmp_path):
    (tmp_path / "model.json").write_text(OURS)
    (tmp_path / "link.json").symlink_to("model.json")
    with ownership.command():
        ownership.protect({"models": [str(tmp_path / "link.json")]}, 3, None, "x" * 5000)
        with pytest.raises(InputError, match="both read and written"):
            refuse_existing(tmp_path / "model.json", overwrite=True)
    refuse_existing(tmp_path / "model.json", overwrite=True)


def test_a_folder_is_replaced_file_by_file(tmp_path):
    (tmp_path / "sub").mkdir()
    before = {"sub/mine": "mine", "sub/a": "plain", "old.json": OURS, "notes.json": "{}"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    options = {"stale": ["old.json", "notes.json"], "ours": [tmp_path / "sub/a"]}
    with staged_folder(tmp_path, overwrite=True, **options) as scratch:
        (scratch / "sub").mkdir()
        (scratch / "sub/a").write_text("new")
    assert tree(tmp_path) == {"sub/mine": "mine", "sub/a": "new", "notes.json": "{}"}


def test_an_output_is_held_until_its_command_ends_or_is_killed(tmp_path):
    script = (
        "import sys; from unhelix.storage import output, ownership\n"
        "with ownership.command(): output.refuse_existing(sys.argv[1]); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "a"], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(FileExistsError, match="another command"):
            modelfile.save(tmp_path / "a", "toy", 1, {}, provenance={})
        other.kill()
    with staged_file(tmp_path / "a") as scratch:
        scratch.write_text("new")
    assert tree(tmp_path) == {"a": "new"}
