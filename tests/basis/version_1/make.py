"""Write the files beside this one. It needs skdeconv 0.2.0, whose basis files have version 1."""

from pathlib import Path

from skdeconv.basis import learn_basis, refine_basis
from skdeconv.datasets import make_profiles, make_reference

if __name__ == "__main__":
    folder = Path(__file__).parent
    X, labels = make_reference(make_profiles(["a", "b", "c", "d"], n_genes=500), n_per_type=4)
    tree = {"a": "ab", "b": "ab"}
    pooled = learn_basis(X, labels, studies=[0, 1] * 8, parents=tree, rna_per_cell=[1, 2, 3, 4], n_markers=10)
    pooled.write(folder / "pooled.h5ad")
    refine_basis(learn_basis(X, labels.replace(tree)), pooled).write(folder / "refined.h5ad")
    learn_basis(X, labels, remainder=["c", "d"]).write(folder / "remainder.h5ad")
