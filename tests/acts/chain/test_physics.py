"""Efficiency and fakes on seeded ttbar + 200 events, on which nothing was tuned."""

import numpy as np

from unhelix.acts import Chain, ChainSettings
from unhelix.validation import LEAST_DISPLACED, LEAST_MEASUREMENTS, Matching, match, reconstructable


def reconstruct(events, **settings):
    """Columns of the particles, with `seeded` and `tracked`; and the seeds' fake and duplicate."""
    particles, seeds = [], []

    def judge(event):
        count, found = len(event.particles["pt"]), event.candidates
        verdict = match(found.offsets, found.hits, event.points["particle"], count)
        tracked = Matching.from_particles(event.tracks["particle"], count).found
        particles.append(event.particles | {"seeded": verdict.found, "tracked": tracked})
        seeds.append({"fake": verdict.fake, "duplicate": verdict.duplicate})

    chain = Chain(ChainSettings(seed=11, min_pt=0.9, pid=False, **settings), trapFpes=True)
    assert ("CKF" in chain.run(events, judge)) == (settings["tracking"] == "ckf")
    return (
        {k: np.concatenate([e[k] for e in each]) for k in each[0]} for each in (particles, seeds)
    )


def prompt(particles):
    counted = reconstructable(particles["eta"], particles["n_measurements"], LEAST_MEASUREMENTS)
    return counted & (particles["pt"] > 1) & ~particles["displaced"] & ~particles["strange"]


def test_prompt_tracks_are_seeded_and_pass_the_ckf():
    particles, seeds = reconstruct(2, tracking="ckf")
    assert prompt(particles).sum() > 1500
    assert particles["seeded"][prompt(particles)].mean() >= 0.993
    assert particles["tracked"][prompt(particles)].mean() >= 0.985
    assert seeds["fake"].mean() <= 0.003
    assert seeds["duplicate"].mean() <= 0.005


def test_displaced_muons_are_found_beside_the_prompt_tracks():
    particles, seeds = reconstruct(2, displaced=True, tracking="fast")
    muons = particles["displaced"] & (particles["n_space_points"] >= LEAST_DISPLACED)
    assert muons.sum() > 300
    assert particles["seeded"][muons].mean() >= 0.93  # 95%, less two standard errors
    assert particles["tracked"][prompt(particles)].mean() >= 0.99
    assert seeds["fake"].mean() <= 0.01
