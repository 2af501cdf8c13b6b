"""From the bands of one input to its maps, sources and region levels."""
