"""Simulated mixtures and single cells of given profiles."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse


def mix(profiles, n=12, noise=0.0, seed=0, concentration=1.0):
    """Samples x genes, and the weights of the profiles in them."""
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(profiles.shape[1], concentration), n)
    truth = pd.DataFrame(shares, [f"s{i}" for i in range(n)], profiles.columns)
    return truth @ profiles.T * rng.lognormal(0, noise, (n, len(profiles))), truth


def single_cells(profiles, per_type, depth, sizes=1):
    """UMI counts and labels, from profiles that sum to a million. ``sizes`` is each type's RNA per cell."""
    rng, labels = np.random.default_rng(0), np.repeat(profiles.columns.to_numpy(), per_type)
    depths = rng.lognormal(np.log(depth), 0.5, len(labels))
    depths *= np.repeat(np.broadcast_to(sizes, profiles.shape[1]), per_type)
    adata = ad.AnnData(sparse.csr_matrix(rng.poisson(profiles[labels].T.to_numpy() / 1e6 * depths[:, None])))
    adata.var_names = profiles.index
    return adata, labels
