"""The sensor simulation beside Bichsel's straggling functions, FATRAS and PixelAV.

python -m benchmarks.sensor [--pixelav FOLDER_OF_PARQUET_PAIRS]
"""

import argparse
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy.ndimage import gaussian_filter1d

from unhelix import sensor

#: Most probable loss and FWHM in keV of 1 GeV muons, from Bichsel's COV/FOLD, by thickness in um.
BICHSEL = {10: (1.797, 1.679), 20: (3.968, 3.0), 35: (7.512, 4.967), 300: (79.595, 28.113)}
KEV_PER_PAIR = 0.0036


def peak_and_width(losses):
    """Most probable value and FWHM."""
    counts, edges = np.histogram(losses, 2000, (0, 2.5 * np.median(losses)))
    centres, density = (edges[1:] + edges[:-1]) / 2, gaussian_filter1d(counts.astype(float), 10)
    top = density > 0.7 * density.max()
    smooth = np.polynomial.Polynomial.fit(centres[top], density[top], 3)(centres[top])
    return centres[top][smooth.argmax()], np.ptp(centres[density > smooth.max() / 2])


def straggling(thickness, count=1_000_000):
    return peak_and_width(1e6 * sensor.energy_loss("muon", np.ones(count), thickness / 1000))


def ideal(real):
    """The same silicon, read out without noise, threshold or time over threshold."""
    return replace(real, noise=0, threshold=0, tot_bits=0)


def deposits_in_chain(events):
    """keV left by 1 GeV muons in the ODD's barrel: FATRAS's, the stage's, and stand-alone."""
    import acts
    import acts.arrow
    import acts.examples

    from unhelix.acts import (
        EventSettings,
        addClusterCharge,
        addSimulation,
        getOpenDataDetector,
        makeSequencer,
    )
    from unhelix.acts.stages.handles import FunctionStage, readHandle
    from unhelix.detectors.odd_layout import odd_sensors

    geometry, pixel = getOpenDataDetector().trackingGeometry(), ideal(sensor.ODD_PIXEL)
    field = acts.ConstantBField(acts.Vector3(0, 0, 2 * acts.UnitConstants.T))
    gun = EventSettings("gun", gun_particles=1000, gun_min_pt=1, gun_max_pt=1, gun_max_eta=0.1)
    s = makeSequencer(events)
    addSimulation(s, geometry, field, gun)
    addClusterCharge(s, geometry, field, sensors={17: pixel})
    rows, charges = [], []

    def keep(context):
        charges.append(table(context.eventStore).as_table()["charge"].to_numpy().copy())
        for hit in hits(context.eventStore):
            if hit.geometryId.volume == 17:
                normal = odd_sensors().normal[odd_sensors().rows([hit.geometryId.value])[0]]
                p = hit.momentum4Before
                p = np.array([p[0], p[1], p[2]])
                rows.append((1e6 * hit.depositedEnergy, abs(p @ normal) / np.linalg.norm(p)))

    stage = FunctionStage("keep", keep)
    table = readHandle(stage, acts.arrow.ArrowTable, "cluster_charges")
    hits = readHandle(stage, acts.examples.SimHitContainer, "simhits")
    s.addAlgorithm(stage)
    s.run()

    # The stage's rows are not matched to hits: all three samples share one spread of path lengths.
    deposit, cosine = np.array(rows).T
    slope = np.tile(np.sqrt(1 / cosine**2 - 1), 10)
    alone = sensor.simulate(pixel, "muon", 1.0, cot_beta=slope).charge
    return {
        "FATRAS": deposit,
        "cluster-charge stage": KEV_PER_PAIR * np.concatenate(charges),
        "stand-alone": KEV_PER_PAIR * alone,
    }


def pixelav_ratios(folder):
    """Ours over PixelAV's, for the same crossings: {bin: (charge, columns, rows, pixels)}."""
    files = sorted(Path(folder).glob("labels*.parquet"))
    labels = pq.read_table(files)
    pixels = pq.read_table([f.with_name(f.name.replace("labels", "recon2D")) for f in files])
    theirs = np.column_stack([pixels[str(i)].to_numpy() for i in range(273)]).reshape(-1, 13, 21)
    label = {name: labels[name].to_numpy() for name in labels.column_names}
    alpha, beta = label["cotAlpha"], label["cotBeta"]
    ours = sensor.simulate(
        ideal(sensor.SMART_PIXEL),
        "pion",
        np.sqrt(label["n_x"] ** 2 + label["n_y"] ** 2 + label["n_z"] ** 2),
        cot_alpha=alpha,
        cot_beta=beta,
        x=label["x-midplane"] / 1000,
        y=label["y-midplane"] / 1000,
        field=3.8,
    ).image(centre=(0, 0))

    def measures(images):
        lit = images > sensor.SMART_PIXEL.threshold
        sizes = (lit.any(axis=1), lit.any(axis=2), lit)
        return np.array([np.median(images.sum(axis=(1, 2))), *(s.sum() / len(lit) for s in sizes)])

    axes = {"|cot alpha|": (np.abs(alpha), [0, 0.5, 1, 2, 4, 7, 10])}
    axes["cot beta"] = (beta, [-0.4, -0.2, -0.1, 0, 0.1, 0.2, 0.4])
    ratios = {}
    for name, (values, edges) in axes.items():
        for low, high in pairwise(edges):
            rows = (values >= low) & (values < high)
            ratios[f"{name} {low} to {high}"] = measures(ours[rows]) / measures(theirs[rows])
    return ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pixelav", help="folder of labels*.parquet and recon2D*.parquet")
    args = parser.parse_args()

    print("thickness   most probable loss, keV (Bichsel)   FWHM, keV (Bichsel)")
    for thickness, reference in BICHSEL.items():
        pairs = zip(straggling(thickness), reference, strict=True)
        print(f"{thickness:6} um", *(f"{a:16.2f} ({b:.2f}, {a / b - 1:+.1%})" for a, b in pairs))

    print("\n125 um in the ODD      most probable    FWHM   central 50%, keV")
    for name, losses in deposits_in_chain(40).items():
        peak, width = peak_and_width(losses)
        print(f"{name:22}{peak:14.2f}{width:8.2f}{np.ptp(np.quantile(losses, [0.25, 0.75])):8.2f}")

    if args.pixelav:
        print("\nours over PixelAV     median charge  columns     rows   pixels")
        for name, ratios in pixelav_ratios(args.pixelav).items():
            print(f"{name:26}" + "".join(f"{ratio:9.3f}" for ratio in ratios))

    print()
    slope = np.sinh(np.random.default_rng(0).uniform(-2, 2, 500_000))
    for name in ("odd-pixel", "smart-pixel"):
        start = time.process_time()
        sensor.simulate(name, "pion", 1.0, cot_alpha=slope, cot_beta=0.1, field=2.0)
        print(f"{name}: {1e6 * (time.process_time() - start) / len(slope):.2f} us a cluster")


if __name__ == "__main__":
    main()
