"""``python -m skdeconv``."""

from skdeconv.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
