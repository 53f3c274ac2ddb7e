"""`python -m bayestrack`."""

from bayestrack.cli import main

if __name__ == "__main__":
    main()
