"""`python -m churnflow`, which is how MLproject starts it."""

from churnflow.cli import main

if __name__ == "__main__":
    main()
