"""`python -m graphcf`."""

from graphcf.cli import main

main()
