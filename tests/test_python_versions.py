"""The metadata, the manual and the workflow name the same versions of Python."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_all_name_the_same_oldest_and_newest_python():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    oldest, beyond = re.fullmatch(r">=(3\.\d+),<3\.(\d+)", required).groups()
    newest = f"3.{int(beyond) - 1}"
    workflow = (ROOT / ".github/workflows/ci.yml").read_text()
    assert re.findall(r'python: "([\d.]+)"', workflow) == [oldest, newest]
    manual = " ".join(page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    claims = re.findall(r"Python\s+(3\.\d+)\s+(?:to|or)\s+([\w.]*\w)", manual)
    assert set(claims) == {(oldest, newest)}
