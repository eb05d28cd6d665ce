"""`python -m l2d`."""

from l2d.cli.main import main

if __name__ == "__main__":
    main()
