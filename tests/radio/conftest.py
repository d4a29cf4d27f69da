import lzma
from pathlib import Path

import pytest

from unhelix.radio import Trigger


@pytest.fixture(scope="session")
def trigger():
    return Trigger.load()


@pytest.fixture(scope="session")
def released():
    """The model that was shipped in format version 1, and the scores that its release gave."""
    return Path(__file__).with_name("released")


@pytest.fixture(scope="session")
def window_model(released, tmp_path_factory):
    path = tmp_path_factory.mktemp("released") / "trigger.json"
    path.write_bytes(lzma.decompress((released / "trigger-version-1.json.xz").read_bytes()))
    return path
