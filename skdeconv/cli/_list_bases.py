"""``skdeconv list-bases``: the bundled bases, and how far to trust each of their types."""

from argparse import Namespace

from skdeconv.basis import list_bases


def main(options: Namespace) -> None:
    for name, types in list_bases().groupby(level="basis", sort=False):
        figures = types.drop(columns="description").droplevel("basis").rename_axis(None)
        print(f"--basis {name}: {types['description'].iloc[0]}")
        print(figures.to_string(float_format="{:.3f}".format, na_rep="-"), end="\n\n")
    print("r and rmse are the agreement with measured fractions in so many cohorts; - means not measured.")
