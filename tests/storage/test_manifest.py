import pytest

from unhelix.storage.manifest import staged_project


def write(folder, files):
    with staged_project(folder, "project", {}, overwrite=True) as scratch:
        (scratch / "src").mkdir()
        for name, text in files.items():
            (scratch / "src" / name).write_text(text)


def test_a_project_replaces_its_own_files_and_no_others(tmp_path):
    write(tmp_path, {"a.h": "1", "b.h": "1"})
    (tmp_path / "src/mine.vhd").write_text("mine")
    write(tmp_path, {"a.h": "2"})
    assert {x.name: x.read_text() for x in tmp_path.glob("src/*")} == {
        "a.h": "2",
        "mine.vhd": "mine",
    }
    (tmp_path / "src/a.h").write_text("edited")
    with pytest.raises(FileExistsError, match="leaves it alone"):
        write(tmp_path, {"a.h": "3"})
    assert (tmp_path / "src/a.h").read_text() == "edited"
