"""`python -m eco_eval` is `eco-eval`."""

from eco_eval.cli.main import main

main()
