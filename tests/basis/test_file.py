import shutil
import tracemalloc
import warnings
from dataclasses import fields, replace
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from simulated import mix

from skdeconv import QPDeconvolver
from skdeconv.basis import Basis, as_basis, learn_basis, list_bases, load_basis, read_basis
from skdeconv.datasets import make_profiles, make_reference
from skdeconv.exceptions import BasisFileError, DataWarning

PROFILES = make_profiles(["a", "b", "c", "d"], n_genes=400)
X, LABELS = make_reference(PROFILES, n_per_type=4)
BULK = mix(PROFILES, noise=0.2)[0]


def assert_same(found, wanted):
    for name in (item.name for item in fields(Basis)):
        ours, theirs = getattr(found, name), getattr(wanted, name)
        if isinstance(theirs, Basis):
            assert_same(ours, theirs)
        elif isinstance(theirs, pd.DataFrame | pd.Series):
            assert [list(axis) for axis in ours.axes] == [list(axis) for axis in theirs.axes], name
            assert_array_equal(ours, theirs, err_msg=name)
        elif isinstance(theirs, pd.Index):
            assert list(ours) == list(theirs), name
        else:
            assert ours == theirs, name


def round_trip(basis, folder):
    basis.write(folder / "copy.h5ad")
    copy = read_basis(folder / "copy.h5ad")
    assert_same(copy, basis)
    return copy


@pytest.fixture(scope="module")
def basis():
    options = {"parents": {"a": "ab", "b": "ab"}, "compartments": ["d"], "foreign": ["Neuron"]}
    learned = learn_basis(X, LABELS, studies=[0, 1] * 8, rna_per_cell=[1, 2.5, 1 / 3], **options)
    agreement = pd.DataFrame({"r": 0.5, "rmse": 0.1, "cohorts": 2}, ["b"])
    checked = {"parenchyma": {("a", "b"): 0.01}, "checks": {"a": "mixtures"}, "species": "mouse"}
    learned = replace(learned, spread=pd.Series([0.1, np.nan, 0.2], learned.types), **checked)
    return replace(learned, agreement=agreement, name="mine", description="Ünï ☃", sources=("one", "two"))


@pytest.fixture
def path(basis, tmp_path):
    basis.write(tmp_path / "basis.h5ad")
    return tmp_path / "basis.h5ad"


def test_every_field_and_every_fraction_comes_back(basis, tmp_path):
    before, after = (
        QPDeconvolver(b).fit(BULK).deconvolve(BULK) for b in (basis, round_trip(basis, tmp_path))
    )
    for name in ("fractions", "lower", "upper", "diagnostics", "rna_shares"):
        pd.testing.assert_frame_equal(getattr(after, name), getattr(before, name), atol=1e-12, rtol=0)


@pytest.mark.parametrize("name", list_bases().index.unique("basis"))
def test_a_bundled_basis_comes_back(name, tmp_path):
    assert round_trip(load_basis(name), tmp_path).name == name


@pytest.mark.parametrize(
    "names",
    [[0, 1, 2, 10], [1.0, 2.0, 3.0, 4.0], ["NK/T", "γδ T", "=SUM(A1)", "a, 'b'"], ["NA", "nan", "-", "1"]],
)
def test_odd_labels_come_back_as_they_were(names, tmp_path):
    labels = LABELS.map(dict(zip("abcd", names, strict=True)))
    basis = learn_basis(X, labels, parents=dict.fromkeys(names[:2], "x/y"), compartments=names[3:])
    assert QPDeconvolver(round_trip(basis, tmp_path)).fit_transform(BULK).columns.tolist() == sorted(
        names[:3]
    )


def test_unnamed_genes_stay_unnamed_and_entrez_ids_stay_names(tmp_path):
    values = X.to_numpy(copy=True)
    values[:4, 7] = np.nan
    assert not round_trip(learn_basis(values, LABELS), tmp_path).has_gene_names
    assert round_trip(learn_basis(X.set_axis(np.arange(400) + 900, axis=1), LABELS), tmp_path).has_gene_names


@pytest.mark.parametrize("table", [PROFILES, PROFILES[:20], PROFILES.to_numpy()])
def test_a_basis_from_a_table_comes_back(table, tmp_path):
    assert round_trip(as_basis(table), tmp_path).profiles.shape == table.shape


def test_anndata_opens_the_file(basis, path):
    assert_array_equal(ad.read_h5ad(path).to_df().loc["b", "G0003"], basis.profiles.loc["G0003", "b"])


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_truncated_file_is_refused(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(BasisFileError, match="cut short"):
        read_basis(path)


@pytest.mark.parametrize("key", ["X", "uns/skdeconv_basis/ranking", "uns/skdeconv_basis/directions"])
def test_one_changed_number_is_noticed(path, key):
    with h5py.File(path, "r+") as file:
        file[key][1, 2] += 1
    with pytest.raises(BasisFileError, match="damaged"):
        read_basis(path)


@pytest.mark.parametrize("key", ["X", "var", "uns/skdeconv_basis/about", "uns/skdeconv_basis/version"])
def test_a_lost_part_is_noticed(path, key):
    with h5py.File(path, "r+") as file:
        del file[key]
    with pytest.raises(BasisFileError, match="damaged"):
        read_basis(path)


def test_types_renamed_in_anndata_do_not_keep_their_old_names_unnoticed(path):
    adata = ad.read_h5ad(path)
    adata.obs_names = ["b", "a", "c", "d"]
    adata.write_h5ad(path)
    with pytest.raises(BasisFileError, match="damaged"):
        read_basis(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    with h5py.File(path, "r+") as file:
        file["uns/skdeconv_basis/version"][()] = 99
        del file["uns/skdeconv_basis/ranking"]
    with pytest.raises(BasisFileError, match=r"version 99.*Upgrade"):
        read_basis(path)


@pytest.mark.parametrize(
    "make",
    [ad.AnnData(X).write_h5ad, PROFILES.to_csv, lambda path: path.mkdir()],
    ids=["h5ad", "csv", "folder"],
)
def test_other_files_are_neither_read_nor_replaced(basis, make, tmp_path):
    make(path := tmp_path / "cells.h5ad")
    before = path.stat()
    with pytest.raises(BasisFileError, match="not a basis"):
        read_basis(path)
    with pytest.raises(FileExistsError, match="left alone"):
        basis.write(path)
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_an_absent_file_or_folder_is_named(basis, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.h5ad"):
        read_basis(tmp_path / "absent.h5ad")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        basis.write(tmp_path / "nowhere" / "basis.h5ad")


def test_an_earlier_basis_is_replaced_whole_or_not_at_all(basis, path, monkeypatch):
    replace(basis, name="second").write(str(path))

    def full_disk(draft, content):
        shutil.copy(__file__, draft)
        raise OSError("No space left on device")

    monkeypatch.setattr(type(path), "write_bytes", full_disk)
    with pytest.raises(OSError, match="No space"):
        replace(basis, name="third").write(path)
    assert read_basis(path).name == "second"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["pooled", "refined", "remainder"])
def test_a_file_of_version_1_opens_whole_and_can_be_saved_anew(name, tmp_path):
    path = Path(__file__).parent / "version_1" / f"{name}.h5ad"
    basis, raw = read_basis(path), ad.read_h5ad(path)
    positions, levels, _, weights, chosen = raw.uns["skdeconv_basis"]["ranking"]
    genes, finest = raw.var_names[positions.astype(int)], levels == levels.max()
    assert_array_equal(basis.profiles, raw.X.T)
    assert set(basis.ranking.index) == set(genes)
    assert_array_equal(
        basis.ranking.loc[genes[finest], ["weight", "chosen"]].T, [weights[finest], chosen[finest]]
    )
    assert basis.ranking["chosen"].sum() == chosen[finest].sum()
    assert basis.parents == ({} if name == "remainder" else {"a": "ab", "b": "ab"})

    X, truth = mix(basis.profiles, concentration=3)
    found = QPDeconvolver(round_trip(basis, tmp_path), share="rna").fit_transform(X)
    assert (found - truth).abs().mean(axis=None) < 0.02


def test_a_small_file_that_declares_a_huge_matrix_is_refused_unread(path):
    with h5py.File(path, "r+") as file:
        del file["X"]
        file.create_dataset("X", (4, 10**8), "f8", chunks=(1, 10**5))
    tracemalloc.start()
    with pytest.raises(BasisFileError, match="damaged"):
        read_basis(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


def test_one_persons_profile_is_named_when_it_is_written(tmp_path):
    with warnings.catch_warnings(action="error"):
        learn_basis(X, LABELS, donors=[0, 1] * 8).write(tmp_path / "many.h5ad")
    one_sample, one_donor = (
        learn_basis(X[3:], LABELS[3:]),
        learn_basis(X, LABELS, donors=[0] * 4 + [0, 1] * 6),
    )
    for basis in one_sample, one_donor:
        with pytest.warns(DataWarning, match="profiles of 'a' each come from one sample or donor"):
            basis.write(tmp_path / "one.h5ad")
