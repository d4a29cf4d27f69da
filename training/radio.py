"""Train the shipped radio trigger, and write python/unhelix/radio/shipped.json.

    python -m training.radio

It is `unhelix radio train` with its defaults, on generated noise and pulses alone, and needs the
extra `radio`. A run repeats exactly on the same kind of processor with the same JAX.
"""

import sys
from pathlib import Path

from unhelix import cli

MODEL = Path(__file__).parents[1] / "python/unhelix/radio/shipped.json"

if __name__ == "__main__":
    sys.exit(cli.main(["radio", "train", "--out", str(MODEL), "--overwrite"]))
