"""A job from start to end: on a whole input, along a recording, or on a stream."""
