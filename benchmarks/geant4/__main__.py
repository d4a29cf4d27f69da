"""Make the Geant4 events of the benchmarks, and keep them in $UNHELIX_GEANT4.

That folder is ~/.cache/unhelix/geant4 unless set. Geant4 is installed there from conda-forge with
micromamba, which downloads 2 GB. A ttbar event takes about 35 s.
"""

import argparse

from benchmarks.geant4 import SAMPLES
from benchmarks.geant4.make import check_overlaps, make


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="*", metavar="SAMPLE", help=f"of {', '.join(SAMPLES)}")
    parser.add_argument("--seed", type=int, default=7, help="7 to report on, 1000 to tune on")
    parser.add_argument("--check", action="store_true", help="only look for overlapping volumes")
    args = parser.parse_args()
    if unknown := set(args.samples) - set(SAMPLES):
        parser.error(f"SAMPLE must be one of {', '.join(SAMPLES)}, got {unknown.pop()}")
    if not 0 <= args.seed < 10**8:
        parser.error(f"--seed must be from 0 to 99999999, got {args.seed}")
    if args.check:
        return check_overlaps()
    for sample in args.samples or SAMPLES:
        print(make(sample, args.seed))


if __name__ == "__main__":
    main()
