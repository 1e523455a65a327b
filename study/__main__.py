"""`python -m study` is the `diptych` command. Child processes start this way."""

from study.cli import main

if __name__ == "__main__":
    main()
