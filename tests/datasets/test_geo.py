"""fetch_geo against a server on loopback that has GEO's layout. Nothing here reaches the network."""

import gzip
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest

from skdeconv.datasets import fetch_geo

SERIES = gzip.compress(
    b'!Series_title\t"Made up"\n!Sample_geo_accession\t"GSM1"\t"GSM2"\n'
    b'!Sample_characteristics_ch1\t"group: case"\t"group: control"\n'
    b'!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\n"1_at"\t3\t4\n!series_matrix_table_end\n'
)
PATH = "/GSE12nnn/GSE12345/matrix/GSE12345_series_matrix.txt.gz"


@pytest.fixture
def geo(tmp_path, monkeypatch):
    files, asked = {PATH: SERIES}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = files.get(self.path, 404)
            body = body.pop(0) if isinstance(body, list) else body
            if isinstance(body, int):
                return self.send_error(body)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body) or 2**40))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield SimpleNamespace(
            files=files, asked=asked, fetch=partial(fetch_geo, base_url=url, data_home=tmp_path)
        )
        server.shutdown()


def test_series_is_downloaded_once_and_read_with_its_annotations(geo):
    adata = geo.fetch("GSE12345")
    assert adata.to_df().to_dict() == {"1_at": {"GSM1": 3, "GSM2": 4}}
    assert adata.obs["group"].tolist() == ["case", "control"]
    assert geo.fetch(" gse12345", log_base=2).X.tolist() == [[8], [16]]
    assert geo.asked == [PATH]


@pytest.mark.parametrize(
    ("accession", "platform", "path"),
    [
        ("GSE7", None, "/GSEnnn/GSE7/matrix/GSE7_series_matrix.txt.gz"),
        ("GSE999", None, "/GSEnnn/GSE999/matrix/GSE999_series_matrix.txt.gz"),
        ("GSE1000", "gpl96", "/GSE1nnn/GSE1000/matrix/GSE1000-GPL96_series_matrix.txt.gz"),
    ],
)
def test_path_follows_the_layout_of_geo(geo, accession, platform, path):
    geo.files[path] = SERIES
    assert geo.fetch(accession, platform=platform).shape == (2, 1)


def test_environment_names_the_cache(geo, tmp_path, monkeypatch):
    monkeypatch.setenv("SKDECONV_DATA", str(tmp_path / "cache"))
    geo.fetch("GSE12345", data_home=None)
    assert (tmp_path / "cache" / "GSE12345_series_matrix.txt.gz").read_bytes() == SERIES


@pytest.mark.parametrize(
    ("answer", "error", "cause"),
    [
        (404, ValueError, "Check the accession.*platform="),
        (503, ConnectionError, "could not be downloaded.*503"),
        (SERIES[:-10], ConnectionError, "damaged"),
        (b"<html>Down for maintenance", ConnectionError, "not a series matrix"),
    ],
    ids=["absent", "busy", "truncated", "web page"],
)
def test_failed_download_is_not_cached(geo, tmp_path, answer, error, cause):
    geo.files[PATH] = answer
    with pytest.raises(error, match=cause):
        geo.fetch("GSE12345")
    assert not list(tmp_path.iterdir())
    geo.files[PATH] = SERIES
    assert geo.fetch("GSE12345").shape == (2, 1)


def test_download_past_the_limit_is_refused(geo):
    geo.files[PATH] = b""  # which the server announces as a tebibyte
    with pytest.raises(ValueError, match="past the limit"):
        geo.fetch("GSE12345")


@pytest.mark.parametrize(
    ("accession", "platform"), [("GSM1", None), ("GSE1/..", None), (12345, None), ("GSE1", "570")]
)
def test_other_accessions_are_refused_without_a_request(geo, accession, platform):
    with pytest.raises(ValueError, match="is not the accession of"):
        geo.fetch(accession, platform=platform)
    assert not geo.asked


@pytest.mark.parametrize("failure", [503, 429, SERIES[:-10]])
def test_download_is_tried_again(geo, failure):
    geo.files[PATH] = [failure, failure, SERIES]
    assert geo.fetch("GSE12345").shape == (2, 1)
    assert geo.asked == [PATH] * 3


@pytest.mark.parametrize(
    ("listed", "cause"),
    [(["-GPL96", "-GPL97"], "each of 'GPL96', 'GPL97'. Name one"), ([""], "only one platform")],
)
def test_platforms_of_a_series_are_listed(geo, listed, cause):
    links = "".join(f'<a href="GSE12345{platform}_series_matrix.txt.gz">' for platform in listed)
    geo.files[PATH.rpartition("/")[0] + "/"] = links.encode()
    with pytest.raises(ValueError, match=cause):
        geo.fetch("GSE12345", platform="GPL570")
    assert len(geo.asked) == 2
