"""Files that are named by a URL, from a server of the test's own on the loopback address."""

import functools
import http.server
import re
import threading

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import uproot

from unhelix import InputError, cli
from unhelix.io import HitFiles, location, read_table

R = np.array([32.0, 68, 114, 170, 260, 360, 500, 660])
HITS = {"x": R, "y": 0 * R, "z": R / 2, "particle_id": np.ones(8, int)}


class Handler(http.server.SimpleHTTPRequestHandler):
    """Serves ranges of bytes, unless the query says `whole`."""

    def do_GET(self):
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not wanted or self.path.endswith("whole"):
            return super().do_GET()
        with open(self.translate_path(self.path), "rb") as file:  # noqa: PTH123
            data = file.read()[int(wanted[1]) : int(wanted[2]) + 1]
        self.server.served += len(data)
        self.send_response(206)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.url, server.served = f"http://127.0.0.1:{server.server_port}", 0
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", ["hits.root", "hits.parquet", "hits.csv.gz"])
def test_find_reads_a_url_and_records_no_token(server, tmp_path, name, capsys):
    with uproot.recreate(tmp_path / "hits.root") as file:
        file.mktree("hits", HITS)
    pq.write_table(pa.table(HITS), tmp_path / "hits.parquet")
    with pa.output_stream(tmp_path / "hits.csv.gz") as stream:
        pa.csv.write_csv(pa.table(HITS), stream)
    out = tmp_path / "t.parquet"
    line = f"find {server.url}/{name}?key=abc123 --detector odd --field 2 --no-report --out {out}"
    assert cli.main(line.split()) == 0
    assert read_table(out, ["n_hits"])["n_hits"].tolist() == [8]
    assert "abc123" not in capsys.readouterr().out + str(pq.read_metadata(out).metadata)


def test_truth_is_found_among_the_urls_given(server, tmp_path):
    pq.write_table(pa.table(HITS), tmp_path / "a-hits.parquet")
    particles = {"particle_id": [1], "px": [5.0], "py": [0.0], "pz": [2.5]}
    pq.write_table(pa.table(particles), tmp_path / "a-particles.parquet")
    (event,) = HitFiles([f"{server.url}/a-{kind}.parquet" for kind in ("particles", "hits")])
    assert event.truth.particles["px"].tolist() == [5]


def test_only_the_needed_branches_are_fetched(server, tmp_path, monkeypatch):
    monkeypatch.setattr(location, "BLOCK_BYTES", 4096)
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mktree("hits", HITS | {"waveform": np.random.default_rng(0).random((8, 20_000))})
    assert next(iter(HitFiles(f"{server.url}/a.root"))).x.tolist() == R.tolist()
    assert 0 < server.served < (tmp_path / "a.root").stat().st_size / 4
    with pytest.raises(InputError, match=r"cannot read http.*range requests.*copy the file"):
        HitFiles(f"{server.url}/a.root?whole")


@pytest.mark.parametrize("name", ["missing.root", "missing.parquet", "missing.csv", "folder/"])
def test_a_bad_url_is_named_as_it_was_typed(server, name):
    with pytest.raises(InputError, match=re.escape(f"{server.url}/{name}")):
        HitFiles(f"{server.url}/{name}")
