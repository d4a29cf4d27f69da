"""Identification from the likelihood of each hit's charge, given speed and path length."""

import copy
import dataclasses
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.errors import InputError
from unhelix.pid import checks
from unhelix.pid.calibration import Calibration, Calibrations, Shape, load_each
from unhelix.pid.estimators import dedx, moments
from unhelix.pid.gains import SCAN_TRACKS, fit_response
from unhelix.pid.hypotheses import SpeciesList, read_species
from unhelix.pid.model import Columns, Model, Response
from unhelix.pid.nsigma import nsigma_tests, shows_saturation
from unhelix.pid.priors import HADRONS, Priors, Shares, prior_table
from unhelix.pid.ragged import Ragged
from unhelix.pid.sample import Sample, with_ceilings
from unhelix.storage import modelfile
from unhelix.storage.output import PathLike

KIND, VERSION = "dedx-likelihood", 1
#: `fit_gains` tests its result on so many tracks.
CLOSURE_TRACKS = 20_000


class Likelihood:
    """Probabilities, n-sigma values, a goodness of fit and a mass for each track.

    Args:
        calibrations: one for each type of sensor: a `Calibration`, its file, or the name of a
            shipped one. `silicon` is for energy deposits, and for sensors without their own.
        species: the hypotheses: names such as `electron`, `deuteron`, `helium3` or `K+`, or PDG
            codes; or {name: mass in GeV}, or {name: (mass, charge)}.
        priors: abundances in any normalisation, by name or in that order. Equal by default.
    """

    def __init__(
        self,
        calibrations: Calibrations = "odd-pixel",
        *,
        species: SpeciesList = HADRONS,
        priors: Priors | None = None,
        simd: str = "auto",
    ) -> None:
        self.calibrations = load_each(calibrations)
        if not 1 <= len(self.calibrations) <= 255:
            raise InputError(f"there must be 1 to 255 calibrations, got {len(self.calibrations)}")
        self.model = Model(self.calibrations, read_species(species), simd)
        self.species = {name: mass for name, (mass, _) in self.model.species.items()}
        self.priors = prior_table(priors, list(self.species))
        self._shares: Shares | None = None

    @property
    def gains(self) -> dict[Any, float]:
        """Each group's reading for one electron, once fitted. Without groups the key is None."""
        return dict(self.model.response.gains)

    @property
    def spread(self) -> float:
        """The relative error of a hit's charge that `fit_gains` found beyond the calibration's."""
        return self.model.response.shape.spread

    @property
    def shares(self) -> dict[str, float]:
        """Each species' share of the tracks that `fit_gains` saw, or else of the priors."""
        mean = self.priors.reshape(-1, len(self.species)).mean(axis=0)
        return dict(zip(self.species, mean.tolist(), strict=True))

    def priors_at(self, momentum: NDArray[np.float64]) -> NDArray[Any]:
        """The species' shares: once fitted, a row for each momentum in GeV."""
        return self._shares.at(momentum) if self._shares else self.priors

    def fit_gains(
        self,
        charge: Any,
        path: Any,
        momentum: Any,
        *,
        group: Any = None,
        saturated: Any = None,
        sensor: Any = None,
        matter: Any = None,
        check: bool = True,
    ) -> Self:
        """Fit this likelihood to a detector, on tracks whose species are not known.

        It fits each group's gain, and the species' shares against momentum, which become the
        priors. For all groups together it fits an extra spread, the widths, the stray hits,
        and smooth corrections against path and speed.

        Args:
            charge: of each hit, in any unit, with one list a track.
            group: each hit's layer or module, as whole numbers or text. By default there is one.
            path, momentum, saturated, sensor, matter, check: as for `score`.

        Returns:
            A new likelihood, with `gains`, `spread` and `shares`.

        Raises:
            InputError: With `check`, if the fit shows saturation that is neither flagged nor
                known to the calibration.
        """
        given = {"saturated": saturated, "sensor": sensor, "matter": matter}
        sample = Sample.of(
            Ragged.of(charge, "charge"), group, path=path, momentum=momentum, **given
        )
        sample = self.flag_ceilings(sample)
        fitted = self.fit_sample(sample, check=check)
        if check and saturated is None:
            few = sample.at_most(CLOSURE_TRACKS)
            found = fitted.score_sample(few, check=False)
            if shows_saturation(nsigma_tests(fitted.model, few.momentum, found)):
                raise InputError(
                    "a species' charges lie too low for the fitted gains, as they do if hits "
                    "saturate: give `saturated`, or the sensor's own calibration, or check=False"
                )
        return fitted

    def flag_ceilings(self, sample: Sample) -> Sample:
        """Charges that pile up at a ceiling are saturated, unless a calibration knows the range."""
        knows = any(each.sensor.get("tot_bits") for each in self.calibrations)
        return sample if knows else with_ceilings(sample)

    def fit_sample(self, sample: Sample, *, check: bool = True) -> Self:
        """`fit_gains` on flat arrays."""
        if check and len(few := sample.at_most(SCAN_TRACKS)):
            checks.check_path(self.model, few)
            checks.check_momentum(self.model, few, calibrated=False)
        response, shares = fit_response(self.model, sample, np.array([*self.shares.values()]))
        fitted = copy.copy(self)
        fitted.model, fitted._shares = replace(self.model, response=response), shares
        fitted.priors = shares.at(sample.at_most(50_000).momentum).mean(axis=0)
        return fitted

    def score(
        self,
        charge: Any,
        path: Any,
        momentum: Any,
        *,
        group: Any = None,
        saturated: Any = None,
        sensor: Any = None,
        momentum_error: Any = None,
        matter: Any = None,
        priors: Priors | None = None,
        check: bool = True,
    ) -> Any:
        """Identify tracks, and return an awkward record for each.

        Args:
            charge: of each hit, with one list a track: in electrons, or in the unit that
                `fit_gains` saw. NaN or 0 is no hit.
            path: each hit's path in the silicon, in mm.
            momentum: of each track, in GeV, as a tracker measures it: for unit charge.
            group: each hit's group, as for `fit_gains`.
            saturated: whether each hit has a saturated pixel. By default that is inferred from its
                charge and path.
            sensor: each hit's index in `calibrations`. Needed if there are several.
            momentum_error: the standard deviation of `momentum`, in GeV.
            matter: for each track, the g/cm2 between its hits and the middle of the track. A fit
                with the pion's mass misses what slower particles lose there; this puts it back.
            priors: in place of the likelihood's; an abundance may have one value a track.
            check: refuse wrong units, and take out, with a warning, a gain of all hits that the
                tracks clearly show.

        Returns:
            `dedx_truncated`, `dedx_hits`, `dedx_saturated_hits`, `dedx_pvalue`, `mass`,
            `mass_lower`, and for each species `prob_*`, `nsigma_*` and `log_likelihood_*`.
        """
        import awkward as ak

        hits = Ragged.of(charge, "charge")
        if isinstance(priors, Mapping):
            priors = {name: hits.per_track(each, "priors") for name, each in priors.items()}
        given = {"saturated": saturated, "sensor": sensor, "matter": matter}
        given |= {"path": path, "momentum": momentum, "momentum_error": momentum_error}
        sample = Sample.of(hits, group, **given)
        sample = self.flag_ceilings(sample) if self.gains else sample
        columns = self.score_sample(sample, priors, check=check)
        return hits.regroup(ak.zip(columns))

    def evaluate(
        self,
        offsets: ArrayLike,
        charge: ArrayLike,
        path: ArrayLike,
        momentum: ArrayLike,
        *,
        priors: Priors | None = None,
        **others: ArrayLike | None,
    ) -> Columns:
        """`score` with no checks, on flat arrays: track i has `offsets[i]` to `offsets[i + 1]`."""
        charge, path = np.asarray(charge, np.float64), np.asarray(path, np.float64)
        given: dict[str, Any] = {k: np.asarray(v) for k, v in others.items() if v is not None}
        if "group" in given:
            labels, given["group"] = np.unique(given["group"], return_inverse=True)
            given["labels"] = tuple(labels.tolist())
        sample = Sample(np.asarray(offsets), charge, path, np.abs(momentum), **given)
        return self.score_sample(sample, priors, check=False)

    def score_sample(
        self, sample: Sample, priors: Priors | None = None, *, check: bool = True
    ) -> Columns:
        """`score` on flat arrays."""
        sample = self.model.response.in_electrons(sample)
        if check:
            sample = self._checked(sample)
        table = (
            self.priors_at(sample.momentum)
            if priors is None
            else prior_table(priors, [*self.species])
        )
        out = self.model.identify(sample, table)
        path = np.where(sample.path > 0, sample.path, np.nan)
        hits = Ragged(sample.offsets, dedx(sample.charge, path))
        columns = {"dedx_truncated": moments(hits, 1)[0].astype(np.float32)}
        columns |= {name: values for name, values in out.items() if values.ndim == 1}
        for name in ("prob", "nsigma", "log_likelihood"):
            columns |= {f"{name}_{kind}": out[name][i] for i, kind in enumerate(self.species)}
        return columns

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the calibrations, species, priors and all that was fitted, as one JSON file."""
        response = dataclasses.asdict(self.model.response)
        content = {
            "calibrations": [dataclasses.asdict(each) for each in self.calibrations],
            "species": self.model.species,
            "priors": list(self.shares.values()),
            # As pairs, since JSON's keys are only text.
            "response": response | {k: list(response[k].items()) for k in ("gains", "paths")},
            "shares": self._shares and dataclasses.asdict(self._shares),
        }
        provenance = {"made_by": "Likelihood.fit_gains" if self.gains else "Likelihood"}
        modelfile.save(path, KIND, VERSION, content, provenance=provenance, overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike) -> "Likelihood":
        """Read what `save` wrote."""

        def build(content: dict[str, Any], _: dict[str, Any]) -> Likelihood:
            calibrations = [Calibration.of(c, c["provenance"]) for c in content["calibrations"]]
            made = cls(calibrations, species=content["species"], priors=content["priors"])
            stored = content["response"]
            shape = Shape(
                **stored["shape"] | {k: tuple(stored["shape"][k]) for k in ("shifts", "widths")}
            )
            gains, paths = dict(stored["gains"]), dict(stored["paths"])
            response = Response(gains, paths, stored["path_power"], shape)
            made.model = replace(made.model, response=response)
            if content["shares"]:
                made._shares = Shares(
                    **{k: np.array(v, float) for k, v in content["shares"].items()}
                )
                if len(made._shares.logits) != len(made.species):
                    raise InputError("its shares do not fit its species")
            return made

        return modelfile.load(path, KIND, VERSION, build)

    def _checked(self, sample: Sample) -> Sample:
        few = sample.at_most(SCAN_TRACKS)
        if not len(few):
            return sample
        checks.check_path(self.model, few)
        checks.check_charge(self.model, few)
        checks.check_momentum(self.model, few, calibrated=True)
        gain = checks.missed_gain(self.model, few)
        if gain == 1:
            return sample
        warnings.warn(
            f"these charges are {gain:.2f} times what the likelihood expects, and were divided by "
            "that. `fit_gains` also fits each layer and the spread; check=False leaves them as is",
            stacklevel=4,
        )
        return replace(sample, charge=sample.charge / gain)
