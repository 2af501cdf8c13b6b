"""How well the shipped model and the gridless fit do, beside the classical methods."""
