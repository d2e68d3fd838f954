"""`python -m langgoap`."""

from langgoap.cli import main

if __name__ == "__main__":
    main()
