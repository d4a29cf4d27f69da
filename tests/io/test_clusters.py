import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from unhelix.io.clusters import read_clusters
from unhelix.sensor import SMART_PIXEL

N = 6
PT = np.array([0.1, -0.15, 0.5, -1.0, 3.0, -4.0])


def write(path, columns):
    pq.write_table(pa.table(columns), path)


def numbered(images):
    return {str(i): column for i, column in enumerate(images.reshape(len(images), -1).T)}


@pytest.fixture
def images(tmp_path):
    """A 2D pair in `tmp_path`, whose charge for cluster i is in row i."""
    images = np.zeros((N, 13, 21))
    images[np.arange(N), np.arange(N), 3:5] = [5000, 100]
    labels = {"y-local": np.arange(N) - 2.0, "pt": PT, "__index_level_0__": np.arange(N)}
    write(tmp_path / "labels_d1.parquet", labels)
    write(tmp_path / "recon2D_d1.parquet", numbered(images))
    return images


def test_a_folder_and_either_file_give_the_same_clusters(tmp_path, images):
    labels, charges = tmp_path / "labels_d1.parquet", tmp_path / "recon2D_d1.parquet"
    for paths in (tmp_path, str(labels), [charges], [labels, charges, tmp_path]):
        clusters = read_clusters(paths)
        np.testing.assert_array_equal(clusters.profile, images.sum(axis=2))
        np.testing.assert_array_equal(clusters.pt, PT)
        assert clusters.y0.tolist() == [-2, -1, 0, 1, 2, 3]


def test_columns_are_taken_by_name(tmp_path, images):
    columns = dict(sorted(numbered(images).items())) | {"__index_level_0__": np.arange(N)}
    write(tmp_path / "recon2D_d1.parquet", columns)
    np.testing.assert_array_equal(read_clusters(tmp_path).profile, images.sum(axis=2))


def test_time_slices_end_in_the_profile(tmp_path, images):
    sliced = images[:, None] * np.linspace(0.05, 1, 20)[:, None, None]
    write(tmp_path / "recon3D_d1.parquet", numbered(sliced))
    np.testing.assert_allclose(
        read_clusters(tmp_path, slices=True).slices, sliced.sum(axis=3), 1e-6
    )
    (tmp_path / "recon2D_d1.parquet").unlink()
    np.testing.assert_array_equal(read_clusters(tmp_path).profile, images.sum(axis=2))


def test_the_threshold_acts_on_pixels_and_not_on_rows(tmp_path, images):
    clusters = read_clusters(tmp_path, sensor=SMART_PIXEL)
    assert read_clusters(tmp_path).size.tolist() == [2] * N
    assert clusters.size.tolist() == [1] * N
    assert 20 < np.std(clusters.profile.max(axis=1)) < 200


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("recon2D", lambda p, x: p.unlink(), "no recon2D or recon3D file"),
        ("labels", lambda p, x: p.unlink(), "no labels file"),
        ("recon2D", lambda p, x: write(p, numbered(x[:4])), "4 rows, its labels 6"),
        ("recon2D", lambda p, x: write(p, numbered(x[:, :12])), "273 or 5460 columns"),
        ("recon2D", lambda p, x: write(p, numbered(x * np.nan)), "not finite"),
        ("recon2D", lambda p, x: p.write_bytes(p.read_bytes()[:900]), "truncated"),
        ("recon2D", lambda p, x: p.write_text("version https://git-lfs.github.com"), "LFS"),
        ("labels", lambda p, x: write(p, {"pt": PT}), "no column 'y-local'"),
        ("labels", lambda p, x: write(p, {"pt": PT * np.nan, "y-local": PT}), "'pt'.*finite"),
    ],
)
def test_a_damaged_pair_is_named(tmp_path, images, name, spoil, message):
    spoil(tmp_path / f"{name}_d1.parquet", images)
    with pytest.raises((ValueError, OSError), match=message):
        read_clusters(tmp_path)


def test_slices_cannot_come_from_a_2d_file(tmp_path, images):
    with pytest.raises(ValueError, match="no time slices"):
        read_clusters(tmp_path, slices=True)


def test_public_clusters_and_their_repeated_particles(shared):
    clusters = read_clusters(shared / "data/smartpixel-pixelav-minbias")
    assert (len(clusters), np.sum(clusters.pt < 0.2), np.sum(clusters.pt > 2)) == (12307, 169, 239)
    first = clusters.lots() < 0.5
    assert first.mean() == pytest.approx(0.5, abs=0.02)
    assert not set(clusters.pt[first]) & set(clusters.pt[~first])
