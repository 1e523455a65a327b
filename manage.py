#!/usr/bin/env python
"""The `diptych` command, under the name that Django users expect."""

from study.cli import main

if __name__ == "__main__":
    main()
