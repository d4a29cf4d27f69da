"""The open tools that check a design: Verilator simulates it, and Yosys maps it to an FPGA."""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from unhelix.errors import InputError

DESIGN, TEST_BENCH = "radio_trigger.v", "test_bench.v"
#: The cells of each kind. Shift registers and inverters are made of look-up tables (LUTs).
_CELLS = ("LUT", "SRL", "INV"), ("FD",), ("DSP",), ("RAMB",)


class Resources(NamedTuple):
    luts: int
    flip_flops: int
    dsps: int
    block_rams: int
    #: The delay of the logic alone between two registers.
    longest_path_ns: float

    def __str__(self) -> str:
        return (
            f"Yosys maps it to {self.luts:,} LUTs, {self.flip_flops:,} flip-flops, "
            f"{self.dsps} DSPs and {self.block_rams} block RAMs of the xc7 family\n"
            f"its longest path takes {self.longest_path_ns:.1f} ns in the logic alone; timing has "
            "not been routed, so only your vendor's tools can tell whether it reaches 250 MHz"
        )


def _run(command: Sequence[str], folder: Path | str) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise OSError(f"{Path(command[0]).name} failed:\n{(done.stderr or done.stdout)[-2000:]}")
    return done.stdout


def simulate(folder: Path) -> bool:
    """Run the test bench in `folder`, and raise if it fails. Returns False without Verilator."""
    if shutil.which("verilator") is None:
        return False
    # Built elsewhere, since make fails in a folder whose name has a space.
    with tempfile.TemporaryDirectory() as build:
        for name in (TEST_BENCH, DESIGN):
            shutil.copy(folder / name, build)
        # Optimising the simulation would take longer than running it.
        quick = ["-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0"]
        sources = ["--top-module", "test_bench", TEST_BENCH, DESIGN]
        _run(["verilator", "--binary", *quick, *sources], build)
        verdict = _run([str(Path(build, "obj_dir", "Vtest_bench"))], folder)
    if not re.search("^PASSED", verdict, re.MULTILINE):
        raise InputError(f"the Verilog differs from the model: {verdict.splitlines()[0]}")
    return True


def synthesise(folder: Path) -> Resources | None:
    """What the design in `folder` needs of an FPGA of the xc7 family; None without Yosys."""
    if shutil.which("yosys") is None:
        return None
    script = (
        f"read_verilog {DESIGN}; synth_xilinx -family xc7 -top radio_trigger -flatten -noiopad "
        "-noclkbuf; tee -o cells.json stat -json; "
        "read_verilog -overwrite -lib -specify +/xilinx/cells_sim.v; tee -o timing.txt sta"
    )
    with tempfile.TemporaryDirectory() as build:
        shutil.copy(folder / DESIGN, build)
        _run(["yosys", "-q", "-p", script], build)
        cells = json.loads(Path(build, "cells.json").read_text())["design"]["num_cells_by_type"]
        arrival = re.search(r"arrival time in .* is (\d+)", Path(build, "timing.txt").read_text())
    luts, flip_flops, dsps, rams = (
        sum(count for cell, count in cells.items() if cell.startswith(kind)) for kind in _CELLS
    )
    return Resources(
        luts, flip_flops, dsps, rams, int(arrival[1]) / 1e3 if arrival else float("nan")
    )
