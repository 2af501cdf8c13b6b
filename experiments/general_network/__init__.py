"""Training of the shipped general network."""
