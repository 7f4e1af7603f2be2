"""`python -m driftmine`."""

from driftmine.cli import main

if __name__ == "__main__":
    main()
