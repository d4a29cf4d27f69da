"""The page of a comparison: each histogram of both outputs, above their ratio."""

from unhelix.storage.output import PathLike
from unhelix.studies.compare.comparison import FALSE_ALARMS, Comparison
from unhelix.studies.compare.overlay import SIZE, Overlay
from unhelix.validation.canvas import report_style
from unhelix.validation.report import Picture, Section, write_report

_NAMES_PRINTED = 8


def headline(comparison: Comparison) -> dict[str, str]:
    """The verdict, and the histograms that decide it."""
    differing, pairs = comparison.differing, comparison.pairs
    verdict = f"They differ in {len(differing)} of" if differing else "They agree in all"
    table = {"A": comparison.a.name, "B": comparison.b.name}
    table["verdict"] = f"{verdict} {len(pairs)} histograms"
    table |= {name: f"p = {pairs[name].p_value:.2g}" for name in differing[:_NAMES_PRINTED]}
    if unlisted := [each.name for each in (comparison.a, comparison.b) if not each.lists_events]:
        table["not counted"] = f"events without a track, which {unlisted[0]} does not record"
    alone = (comparison.a.histograms.keys() ^ comparison.b.histograms.keys()) - pairs.keys()
    return table | ({"not compared": f"{len(alone)} that only one has"} if alone else {})


def write_comparison(path: PathLike, comparison: Comparison) -> None:
    """Write the page, with the histograms that differ at its top."""
    a, b, pairs = comparison.a, comparison.b, comparison.pairs

    with report_style():
        overlay = Overlay()
        pictures = {
            name: Picture(f"{name}: p = {pair.p_value:.2g}", overlay.png(name, pair), SIZE[0])
            for name, pair in pairs.items()
        }
    text = (
        f"A histogram differs if its p-value is below {FALSE_ALARMS:.0%} / {len(pairs)} = "
        f"{comparison.threshold:.2g}. Bars take entries to be independent; the tests allow for "
        "tracks that share an event."
    )
    sections = [Section("Verdict", text, table=headline(comparison))]
    changed = {
        name: f"A: {value}, B: {b.settings[name]}"
        for name, value in a.settings.items()
        if b.settings.get(name, value) != value
    }
    if changed:
        sections.append(Section("Settings that differ", table=changed))
    differing = comparison.differing
    for title, names in {
        "Differ": differing,
        "Agree": [n for n in pairs if n not in differing],
    }.items():
        if names:
            sections.append(Section(title, plots=[pictures[name] for name in names]))
    alone = {
        f"only in {label}": ", ".join(sorted(own))
        for label, mine, other in (("A", a, b), ("B", b, a))
        if (own := mine.histograms.keys() - other.histograms.keys())
    }
    if alone:
        sections.append(Section("Not compared", table=alone))
    write_report(path, "unhelix compare", sections)
