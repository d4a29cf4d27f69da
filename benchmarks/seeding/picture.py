"""Draw docs/images/event.png: a ttbar + 200 event, and one helix before and after unraveling."""

import io
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from unhelix.acts import Chain, ChainSettings
from unhelix.seeding.display import EventView, plot_event, plot_helix, plot_unraveled


def main():
    events = []
    chain = Chain(ChainSettings(pid=False))
    chain.run(1, events.append)
    points, found = events[0].points, events[0].candidates
    tracks = {name: getattr(found, name) for name in ("pt", "eta", "phi", "d0", "charge")}
    xyz = (points[name] for name in "xyz")
    event = EventView(*xyz, found.offsets, found.hits, tracks, chain.settings.tesla)

    figure = Figure(figsize=(12, 4), layout="constrained")
    whole, before, after = figure.subplots(1, 3)
    plot_event(event, "xy", whole)
    whole.set_title(f"ttbar + 200: {len(event.shown())} of {len(found.pt)} tracks", loc="left")
    plot_helix(event, event.showpiece(), before)
    before.set_title("One helix", loc="left")
    plot_unraveled(event, event.showpiece(), after)
    after.set_title("Unraveled, it is a peak", loc="left")
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=90)
    path = Path(__file__).resolve().parents[2] / "docs" / "images" / "event.png"
    few_colours = Image.open(drawn).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
    few_colours.save(path, optimize=True)
    print(f"Wrote {path}, {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
