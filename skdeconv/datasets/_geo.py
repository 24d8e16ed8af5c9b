"""Download a series from the Gene Expression Omnibus."""

import gzip
import re
import zlib
from pathlib import Path
from typing import Any

from anndata import AnnData

from skdeconv._expression import listing
from skdeconv.exceptions import InputError, Remedy
from skdeconv.io import read_anndata

MAX_DOWNLOAD_BYTES = 4 * 2**30
_RETRIES = 3  # pooch waits 1, 2 and 3 seconds before them
_TIMEOUT = 60  # seconds


# Pooch tries again after a ValueError or an error of requests, and these two are neither.
class _Absent(Exception):
    pass


class _TooLarge(Exception):
    pass


def fetch_geo(
    accession: str,
    *,
    platform: str | None = None,
    log_base: float | None = None,
    data_home: str | Path | None = None,
    base_url: str = "https://ftp.ncbi.nlm.nih.gov/geo/series",
) -> AnnData:
    """Download a GEO series matrix, or take it from the cache, and read it.

    Parameters
    ----------
    accession : str
        The series, such as ``"GSE20300"``.
    platform : str, optional
        Such as ``"GPL570"``. Needed for a series with several platforms, and only then.
    log_base : float, optional
        The base of the logs in the series, to get linear values. ``obs["data_processing"]`` usually tells.
    data_home : str or path, optional
        The cache. By default ``$SKDECONV_DATA``, or else ``skdeconv`` in the user's cache folder.
    base_url : str, optional
        A mirror of GEO's ``series`` folder, over HTTP or HTTPS.

    Returns
    -------
    AnnData of shape (n_samples, n_probes)
        With the sample annotations in ``obs``. Most arrays name probes, which
        `skdeconv.preprocessing.collapse_probes` turns into genes.

    Examples
    --------
    >>> kidney = fetch_geo("GSE20300")  # doctest: +SKIP
    """
    import pooch  # these are slow to import, and nothing else needs them
    import requests

    series = _checked(accession, "GSE", "a series")
    name = series if platform is None else f"{series}-{_checked(platform, 'GPL', 'a platform')}"
    name += "_series_matrix.txt.gz"
    cache = pooch.create(
        path=pooch.os_cache("skdeconv") if data_home is None else Path(data_home).expanduser(),
        env="SKDECONV_DATA" if data_home is None else None,
        base_url=f"{base_url.rstrip('/')}/GSE{series[3:-3]}nnn/{series}/matrix/",
        registry={name: None},  # GEO publishes no hashes
        retry_if_failed=_RETRIES,
    )
    url = cache.get_url(name)
    try:
        path = cache.fetch(name, downloader=_download)
    except _Absent:
        raise _absence(url, cache.base_url) from None
    except _TooLarge:
        limit = f"{MAX_DOWNLOAD_BYTES / 2**30:g} GiB"
        raise InputError(f"{url} is past the limit of {limit}. Fetch a subseries instead.") from None
    except requests.RequestException as error:
        raise ConnectionError(
            f"{url} could not be downloaded ({error}). Try again, or fetch it in a browser and pass the "
            "file to skdeconv.io.read_anndata."
        ) from None
    return read_anndata(path, log_base=log_base)


def _checked(accession: str, prefix: str, kind: str) -> str:
    cleaned = accession.strip().upper() if isinstance(accession, str) else ""
    if not re.fullmatch(rf"{prefix}[1-9][0-9]{{0,8}}", cleaned):
        raise InputError(
            f"{accession!r} is not the accession of {kind}. Give {prefix} and a number, as GEO shows it."
        )
    return cleaned


def _download(url: str, target: str, cache: Any) -> None:
    """Pooch caches the file only if this returns, so a broken download is never kept."""
    import pooch
    import requests

    download = pooch.HTTPDownloader(timeout=_TIMEOUT, chunk_size=2**20, hooks={"response": _check_response})
    download(url, target, cache)
    try:
        with gzip.open(target) as file:
            is_matrix = file.read(8) == b"!Series_"
            file.seek(MAX_DOWNLOAD_BYTES)  # reading to the end tests the checksum
    except (EOFError, OSError, zlib.error):
        is_matrix = False
    if not is_matrix:
        raise requests.RequestException("it arrived damaged, or is not a series matrix")


def _check_response(response: Any, **_: Any) -> None:
    if response.status_code == 404:
        raise _Absent
    if int(response.headers.get("Content-Length", 0)) > MAX_DOWNLOAD_BYTES:
        raise _TooLarge


def _absence(url: str, folder: str) -> InputError:
    """Why a series matrix is not there, by the list of files in its folder."""
    import requests

    try:
        names = requests.get(folder, timeout=_TIMEOUT).text
    except requests.RequestException:
        names = ""
    platforms = list(dict.fromkeys(re.findall(r"-(GPL\d+)_series_matrix", names)))
    if platforms:
        cause = f"There is no {url}: this series has a matrix for each of {listing(platforms, 30)}."
        return InputError(cause, Remedy("Name one, as in {}.", "platform", platforms[0]))
    if "_series_matrix" in names:
        return InputError(f"There is no {url}: this series has only one platform, so name none.")
    return InputError(
        f"There is no {url}. Check the accession, and that the series is public.",
        Remedy("If it has several platforms, name one, as in {}.", "platform", "GPL570"),
    )
