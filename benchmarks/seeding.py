"""Our seeder beside ACTS's tuned GBTS and GridTriplet, in one sequencer on the same events.

Times are the CPU time of a whole stage, Python included. With no part named, all but `quick` run.
"""

import argparse
import platform
from pathlib import Path

from contest import parts

#: Each part, and the number of events that it takes by default.
PARTS = {
    "prompt": (parts.prompt_tracks, 20),
    "quick": (parts.seeding_only, 10),
    "soft": (parts.soft_fits, 5),
    "generic": (parts.generic, 20),
    "displaced": (parts.displaced, 20),
    "pileup": (parts.pileup, 4),
    "memory": (parts.memory, 1),
    "threads": (parts.threads, 12),
}


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(": ")[1] for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:10} {part.__doc__}" for name, (part, _) in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="see below")
    parser.add_argument("--events", type=int, help="in place of each part's own number")
    parser.add_argument("--seed", type=int, default=7, help="all was tuned on seeds 1000 to 1999")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"PART must be one of {', '.join(PARTS)}, got {unknown.pop()}")
    if args.events is not None and args.events < 1:
        parser.error(f"--events must be at least 1, got {args.events}")
    print(f"{processor()}, {parts.supported_isas()[-1]}, seed {args.seed}")
    for name in args.parts or [name for name in PARTS if name != "quick"]:
        part, events = PARTS[name]
        part(args.events or events, args.seed)


if __name__ == "__main__":
    main()
