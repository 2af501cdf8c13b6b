"""Where sources are sought: a rectangle or box, any plane, directions, or a mesh."""
