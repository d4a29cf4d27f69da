"""The installed headers serve a C++ program that uses several kernels at once."""

import os
import subprocess
from pathlib import Path

INCLUDE = Path(__file__).parents[1] / "cpp" / "include"


def test_the_public_headers_compile_together():
    headers = sorted(INCLUDE.glob("unhelix/*.hpp"))
    assert len(headers) > 1
    program = "".join(f'#include "unhelix/{header.name}"\n' for header in headers)
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", f"-I{INCLUDE}"]
    done = subprocess.run([*compiler, "-xc++", "-"], input=program, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
