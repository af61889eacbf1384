"""`python -m study` starts the command line."""

from goodhart.cli import main

main()
