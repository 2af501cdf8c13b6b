"""Sources off the grid: peaks of a map, the maximum-likelihood fit and the count rule."""
