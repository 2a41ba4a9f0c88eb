"""Recipes and experiments. Run them from the checkout, as `python -m experiments.NAME`."""
