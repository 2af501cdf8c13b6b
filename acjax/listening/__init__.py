"""The sound of one source, from all the microphones."""
