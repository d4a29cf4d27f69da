"""Events, FATRAS and digitisation as sequencer stages."""

from typing import Any

import acts
import acts.arrow
import acts.examples
import numpy as np
from acts.examples.simulation import addFatras

from unhelix.acts.chain.clock import StageClock
from unhelix.acts.chain.generated import GENERATED, generatedTable
from unhelix.acts.chain.hits import RAW_HITS, HitStage
from unhelix.acts.geometry.configs import gaussianSmearing
from unhelix.acts.geometry.odd import navigationGeometry, oddResolutions
from unhelix.acts.geometry.planes import misalignedSurfaces
from unhelix.acts.geometry.tracker import builtDetectorOf
from unhelix.acts.settings import LEAST_PARTICLE_PT, EventSettings
from unhelix.acts.sources.events import EventSource
from unhelix.acts.sources.particles import PARTICLE
from unhelix.acts.stages.handles import writeHandle
from unhelix.acts.stages.notes import notesOf
from unhelix.errors import InputError

#: FATRAS follows a particle until its momentum falls to this share of the least pT that is
#: simulated, so that even the softest can lose energy on their way through the tracker.
FOLLOWED_SHARE = 2 / 3


class EventSourceStage(acts.examples.IAlgorithm):
    """Writes the particles of an `EventSource` to the whiteboard."""

    def __init__(
        self, source: EventSource, outputParticles: str, clock: StageClock, decaying: bool
    ) -> None:
        super().__init__("EventSource", acts.logging.WARNING)
        self.source, self.clock, self.decaying = source, clock, decaying
        self.output = writeHandle(self, acts.examples.SimParticleContainer, outputParticles)
        self.table = writeHandle(self, acts.arrow.ArrowTable, GENERATED)

    def execute(self, context: Any) -> Any:
        event = self.source.event(context.eventNumber)
        self.clock.add(event.seconds)
        if not self.decaying:
            event = event._replace(vertices=[v[np.isinf(v["flight"])] for v in event.vertices])
        self.table(context, generatedTable(event, context.eventNumber))
        vertices = event.vertices
        particles = np.concatenate(vertices, dtype=PARTICLE)
        momentum = np.linalg.norm(particles["momentum"], axis=1)
        columns = (
            np.repeat(np.arange(len(vertices)) + 1, [len(each) for each in vertices]),
            *(particles[name] for name in ("pdg", "charge", "mass", "position")),
            particles["momentum"] / momentum[:, None],
            momentum,
        )
        container, barcode = acts.examples.SimParticleContainer(), acts.examples.SimBarcode()
        species = {code: acts.PdgParticle(code) for code in np.unique(particles["pdg"]).tolist()}
        rows = zip(*(column.tolist() for column in columns), strict=True)
        place, fourPosition = None, None
        for number, (vertex, pdg, charge, mass, position, direction, p) in enumerate(rows, 1):
            barcode.vertexPrimary, barcode.particle = vertex, number
            particle = acts.examples.SimParticle(barcode, species[pdg], charge, mass)
            if position != place:  # most particles start where the one before them did
                place, fourPosition = position, acts.Vector4(*position)
            particle.fourPosition = fourPosition
            particle.direction = acts.Vector3(*direction)
            particle.absoluteMomentum = p
            container.insert(particle)
        self.output(context, container)
        return acts.examples.ProcessCode.SUCCESS


def addEvents(
    s: Any,
    source: EventSource | EventSettings,
    *,
    clock: StageClock | None = None,
    decaying: bool = False,
) -> None:
    """Generate particles, under the keys that ACTS's `addFatras` and `addGeant4` read.

    Args:
        s: The sequencer.
        source: What to generate.
        clock: Is told the CPU time of the generators.
        decaying: Also write the charged particles that decay in flight, beside their daughters.
            Only `addSimulation` ends them where they decay.
    """
    if isinstance(source, EventSettings):
        source = EventSource(source)
    s.addAlgorithm(EventSourceStage(source, "particles_generated", clock or StageClock(), decaying))
    for alias in ("particles", "particles_generated_selected"):
        s.addWhiteboardAlias(alias, "particles_generated")


def _digitization(trackingGeometry: Any, settings: EventSettings) -> Any:
    built = builtDetectorOf(trackingGeometry)
    resolutions: dict[Any, Any] = built.resolutions() if built else oddResolutions()
    time = settings.time_resolution and settings.time_resolution * acts.UnitConstants.ns
    # ACTS makes no stereo point of strips that measure a time, so single strips get none.
    return gaussianSmearing({ids: (u, v, v and time) for ids, (u, v) in resolutions.items()})


def _leastMomentum(settings: EventSettings) -> float:
    gun = settings.gun_min_pt if settings.source == "gun" else LEAST_PARTICLE_PT
    softest = min(LEAST_PARTICLE_PT, settings.least_simulated_pt, gun)
    return round(FOLLOWED_SHARE * softest, 6) * acts.UnitConstants.GeV


def addSimulation(
    s: Any,
    trackingGeometry: Any,
    field: Any,
    source: EventSource | EventSettings,
    *,
    digitizationConfigs: Any = None,
    interactions: bool = True,
    clock: StageClock | None = None,
) -> None:
    """Generate events, pass them through FATRAS, and digitise the hits.

    The default digitisation is that of the ODD or of a geometry from `buildDetector`. It measures
    time only if the settings have a `time_resolution`.

    ACTS seeds a stage's random numbers with its place in the sequence. Add this first, and an
    event is the same in every sequencer.
    """
    clock = clock or StageClock()
    settings = source.settings if isinstance(source, EventSource) else source
    if digitizationConfigs is not None and settings.time_resolution is not None:
        raise InputError("give time_resolution or digitizationConfigs, which set it too, not both")
    seed = settings.seed
    rnd = acts.examples.RandomNumbers(seed=int(np.random.SeedSequence(seed).generate_state(1)[0]))
    clock.mark(s)
    addEvents(s, source, clock=clock, decaying=True)
    clock.mark(s, "event source")
    may_decay = settings.source == "ttbar" or settings.n_pileup > 0  # a file counts as ttbar
    edited = may_decay or settings.noise > 0 or settings.inefficiency > 0
    options = {"enableInteractions": interactions, "pMin": _leastMomentum(settings)}
    hits = RAW_HITS if edited else "simhits"
    # The hits are the same in both. Events without pile-up do not repay the making of the copy.
    crossed = navigationGeometry(trackingGeometry) if settings.n_pileup else trackingGeometry
    addFatras(s, crossed, field, rnd=rnd, outputSimHits=hits, **options)
    s.addWhiteboardAlias("particles_selected", "particles_simulated")
    clock.mark(s, "FATRAS")
    if edited:
        s.addAlgorithm(HitStage(s, trackingGeometry, settings))
        clock.mark(s, "decays and noise")
    if settings.misalign:
        surfaces = misalignedSurfaces(trackingGeometry, settings.misalign, seed)
    else:
        surfaces = trackingGeometry.geoIdSurfaceMap()
    s.addAlgorithm(
        acts.examples.DigitizationAlgorithm(
            level=s.config.logLevel,
            digitizationConfigs=digitizationConfigs or _digitization(trackingGeometry, settings),
            surfaceByIdentifier=surfaces,
            randomNumbers=rnd,
        )
    )
    notesOf(s).smeared = digitizationConfigs is None
    clock.mark(s, "digitisation")
