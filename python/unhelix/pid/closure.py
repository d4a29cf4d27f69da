"""Whether a fitted likelihood describes its tracks, and the report that shows it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.pid.estimators import dedx
from unhelix.pid.histograms import DEDX, MOMENTUM
from unhelix.pid.hypotheses import pdg_code
from unhelix.pid.likelihood import Likelihood
from unhelix.pid.model import Columns
from unhelix.pid.nsigma import (
    MEAN_TOLERANCE,
    SLOW_WIDTH_TOLERANCE,
    WIDTH_TOLERANCE,
    nsigma_tests,
    shows_saturation,
)
from unhelix.pid.sample import Sample
from unhelix.validation.histograms import Histograms
from unhelix.validation.plots import Axes, log_scale, plot_density
from unhelix.validation.report import Plot, Section

#: How far a stated purity may be from the true one, beyond three standard errors.
PURITY_TOLERANCE = 0.03
#: The largest share of the tracks that may fit no species.
MOST_UNFIT = 0.03

_PULLS = np.linspace(-5, 5, 41)
_LISTED_GAINS = 60


class Closure:
    """Tracks under a likelihood, with the tests of their n-sigma.

    With each track's true `pdg`, stated purities are tested too.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        sample: Sample,
        found: Columns,
        pdg: NDArray[Any] | None = None,
    ) -> None:
        self.likelihood, known = likelihood, np.isfinite(found["dedx_pvalue"])
        self.tracks, self.momentum = len(sample), sample.momentum[known]
        self.found = {name: values[known] for name, values in found.items()}
        self.pdg = None if pdg is None or not pdg.any() else np.abs(pdg[known])
        self._tests = list(nsigma_tests(likelihood.model, self.momentum, self.found))
        paths = sample.path[sample.usable()]
        self.path = float(np.median(paths)) if len(paths) else 0.25

    def summary(self) -> dict[str, Any]:
        """The fitted response, and the outcome of each test."""
        likelihood, count = self.likelihood, len(self.momentum)
        total = np.sum([self.found[f"prob_{name}"] for name in likelihood.species], axis=0)
        unfit = int(np.count_nonzero(total == 0))
        pulls = self._tests
        tags = {name: self._tags(name) for name in likelihood.species}
        passed = all(test["passed"] for test in (*pulls, *tags.values()))
        return {
            "tracks": self.tracks,
            "tracks_with_dedx": count,
            "tracks_that_fit_no_species": unfit,
            "gains": {"all" if k is None else str(k): v for k, v in likelihood.gains.items()},
            "spread": likelihood.spread,
            "shares": likelihood.shares,
            "tags": tags,
            "closure": {"passed": passed and unfit <= MOST_UNFIT * count + 3, "nsigma": pulls},
        }

    def bulk_passes(self) -> bool:
        """Whether the test with the most tracks passes. If not, the charges are no ionisation."""
        largest = max(self._tests, key=lambda test: test["tracks"], default=None)
        return largest is not None and bool(largest["passed"])

    def misleads(self) -> bool:
        """Whether the tracks show saturation that the likelihood does not know of."""
        return shows_saturation(self._tests)

    def _tags(self, name: str) -> dict[str, Any]:
        """The tracks whose probability is above a half."""
        tagged = self.found[f"prob_{name}"] > 0.5
        stated = self.found[f"prob_{name}"][tagged].astype(float)
        result: dict[str, Any] = {"tracks": len(stated), "stated_purity": None, "passed": True}
        if len(stated):
            result["stated_purity"] = stated.mean()
        if self.pdg is not None and self.pdg[tagged].any() and (code := pdg_code(name)):
            stated = stated[self.pdg[tagged] != 0]  # those that have a particle
            result["true_purity"] = true = float(
                (self.pdg[tagged & (self.pdg != 0)] == code).mean()
            )
            chance = 3 * np.sqrt(stated @ (1 - stated) + 1) / len(stated)
            # Most tags of the commonest species are too fast for dE/dx, and only repeat its prior.
            if self.likelihood.shares[name] < max(self.likelihood.shares.values()):
                result["passed"] = bool(abs(true - stated.mean()) < PURITY_TOLERANCE + chance)
        return result

    def sections(self) -> list[Section]:
        summary = self.summary()
        bands = [
            Plot(
                "dE/dx against momentum, with each species' expected median hit.", self._plot_bands
            ),
            Plot("The shares of the species, which are the priors.", self._plot_shares),
        ]
        gains = {f"gain of {k}": f"{v:.4g}" for k, v in [*summary["gains"].items()][:_LISTED_GAINS]}
        pulls = {
            f"{t['species']}, βγ from {t['from_beta_gamma']:g}": f"mean {t['mean']:+.2f}, width "
            f"{t['width']:.2f}, {t['tracks']:,} tracks" + ", FAILED" * (not t["passed"])
            for t in summary["closure"]["nsigma"]
        }
        plots = [Plot("Each species' n-sigma, weighted by its probability.", self._plot_pulls)]
        text = (
            "If the likelihood describes the tracks, each species' n-sigma, weighted by its "
            "probability, has a mean of 0 and a width of 1 at every speed. The limits are "
            f"{MEAN_TOLERANCE} and {WIDTH_TOLERANCE} ({SLOW_WIDTH_TOLERANCE:g} for slow tracks), "
            "plus three standard errors."
        )
        return [
            Section("Particle identification", plots=bands, table=describe(summary)),
            Section("Closure test", text, plots, pulls),
            *[Section("Gains", "What a hit reads for one electron.", table=gains)] * bool(gains),
        ]

    def _plot_bands(self, ax: Axes) -> None:
        histograms, p = Histograms(), np.array(MOMENTUM.edges)
        histograms.fill("bands", (MOMENTUM, self.momentum), (DEDX, self.found["dedx_truncated"]))
        plot_density(histograms, "bands", ax=ax, cmap="Blues", vmin=-0.5)
        calibration = self.likelihood.calibrations[0]
        for i, (name, (mass, charge)) in enumerate(self.likelihood.model.species.items(), 1):
            median = calibration.median(p * charge / mass, self.path * charge**2) * charge**2
            ax.plot(p, dedx(median, 1), f"C{i}", linewidth=1, label=name)
        ax.legend(loc="upper right")

    def _plot_shares(self, ax: Axes) -> None:
        p = np.array(MOMENTUM.edges)
        shares = np.broadcast_to(
            self.likelihood.priors_at(p), (len(p), len(self.likelihood.species))
        )
        for i, name in enumerate(self.likelihood.species):
            ax.plot(p, 100 * shares[:, i], f"C{i + 1}", label=name)
        ax.set(xlabel="p [GeV]", ylabel="share [%]", xlim=p[[0, -1]], ylim=(0, 100))
        log_scale(ax)
        ax.legend()

    def _plot_pulls(self, ax: Axes) -> None:
        for i, name in enumerate(self.likelihood.species, 1):
            weight = self.found[f"prob_{name}"]
            counts = np.histogram(self.found[f"nsigma_{name}"], _PULLS, weights=weight)[0]
            if weight.sum() >= 1:
                density = counts / weight.sum() / np.diff(_PULLS)
                ax.stairs(density, _PULLS, color=f"C{i}", label=name)
        x = np.linspace(-5, 5, 201)
        ax.plot(x, np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi), "k", linewidth=1, label="expected")
        ax.set(xlabel="n-sigma", ylabel="density of tracks")
        ax.legend(loc="upper right", fontsize="small")


def describe(summary: Mapping[str, Any]) -> dict[str, str]:
    """A `Closure.summary` as lines of a table."""
    lines = {
        "tracks with dE/dx": f"{summary['tracks_with_dedx']:,} of {summary['tracks']:,}",
        "fit no species": f"{summary['tracks_that_fit_no_species']:,}",
    }
    if gains := list(summary["gains"].values()):
        lines["gains"] = f"{min(gains):.4g} to {max(gains):.4g} an electron, in {len(gains)} groups"
        lines["extra spread"] = f"{summary['spread']:.1%}"
    for name, tag in summary["tags"].items():
        lines[name] = f"share {summary['shares'][name]:.1%}; {tag['tracks']:,} tagged"
        for kind in ("stated", "true"):
            if tag.get(f"{kind}_purity") is not None:
                lines[name] += f", {kind} purity {tag[f'{kind}_purity']:.3f}"
    lines["closure test"] = (
        "passed"
        if summary["closure"]["passed"]
        else ("FAILED: check paths and species, and that saturated hits are flagged or calibrated")
    )
    return lines
