import build_modules
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skdeconv.modules import ModuleScorer, jaccard, load_blood_modules


@given(st.lists(st.lists(st.sampled_from("abcdefABC"), min_size=1), min_size=1, max_size=5))
def test_jaccard_is_shared_over_all_genes(lists):
    overlap = jaccard({f"m{i}": genes for i, genes in enumerate(lists)})
    sets = [{gene.upper() for gene in genes} for genes in lists]
    assert overlap.to_numpy().tolist() == [[len(a & b) / len(a | b) for b in sets] for a in sets]


def test_jaccard_refuses_an_empty_module():
    with pytest.raises(ValueError, match="'b' are empty"):
        jaccard({"a": ["CD19"], "b": []})


def test_bundled_modules_share_no_gene():
    assert jaccard("blood").to_numpy().sum() == len(load_blood_modules()[1]) == 5


def test_bundled_modules_are_what_the_script_derives(shared):
    assert build_modules.derive(build_modules.load_references(shared)) == load_blood_modules()[0]


def test_bundled_modules_follow_flow_cytometry(shared):
    bulk, fractions = shared.cohort("newman")
    fractions["T"] = fractions["CD4 T"] + fractions["CD8 T"]
    r = ModuleScorer("blood").fit_transform(bulk).corrwith(fractions, drop=True)
    assert len(r) == 5 and r.mean() > 0.7
