"""Studies that run from a checkout, each as `python -m experiments.NAME`."""
