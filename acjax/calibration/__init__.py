"""Measuring an array itself, from recordings of a loudspeaker at places that are not known."""
