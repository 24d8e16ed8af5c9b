"""Which types of a user's own reference make its organ."""

import pytest

from skdeconv.basis._parenchyma import find_parenchyma


def parenchyma(data, folder):
    values, labels = data.labelled(folder)
    return [set(types) for types in find_parenchyma(values.groupby(labels).mean().T)]


@pytest.mark.parametrize(
    ("folder", "types"),
    [
        ("human_liver", {"Hepatocyte", "Epithelial cell"}),
        ("human_heart", {"Atrial_Cardiomyocyte", "Ventricular_Cardiomyocyte"}),
        ("mouse_heart_tabula", {"cardiac muscle cell"}),
        ("mouse_liver_tabula", {"hepatocyte"}),
        ("mouse_lung_tabula", {"epithelial cell of lung", "ciliated columnar cell of tracheobronchial tree"}),
    ],
)
def test_an_organ_is_made_by_what_is_neither_vessel_stroma_nor_white_cell(shared, folder, types):
    assert parenchyma(shared, f"library/{folder}") == [types]


@pytest.mark.parametrize(
    "folder",
    [
        "references/corces",
        "references/hpca",
        "references/bluecode",
        "tissue_references/mouse_sorted",
        "library/human_atlas",
        "library/mouse_marrow_tabula",
    ],
)
def test_blood_marrow_and_collections_of_many_organs_need_none(shared, folder):
    assert parenchyma(shared, folder) == []
