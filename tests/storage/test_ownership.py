import errno
import json
import subprocess
import sys

import pytest

from unhelix import InputError
from unhelix.storage import modelfile, ownership
from unhelix.storage.output import refuse_existing, staged_file, staged_folder

OURS = json.dumps(modelfile.stamp("toy", 1))


def tree(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


def test_overwrite_replaces_the_named_file_whoever_wrote_it(tmp_path):
    (tmp_path / "a.json").write_text("anything")
    with pytest.raises(FileExistsError, match="--overwrite"):
        modelfile.save(tmp_path / "a.json", "toy", 1, {}, provenance={})
    modelfile.save(tmp_path / "a.json", "toy", 1, {}, provenance={}, overwrite=True)
    assert json.loads(tree(tmp_path)["a.json"])["kind"] == "toy"


@pytest.mark.parametrize("code", [524, errno.ENOSYS, errno.ENOLCK, errno.EINVAL, errno.EPERM])
def test_a_file_system_without_locks_is_written_all_the_same(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "no locks")

    monkeypatch.setattr("fcntl.flock", refuse)
    with staged_file(tmp_path / "a") as scratch:
        scratch.write_text("new")
    assert tree(tmp_path) == {"a": "new"}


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
    with staged_folder(tmp_path, overwrite=True, stale=["old.json"]) as scratch:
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
