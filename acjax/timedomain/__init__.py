"""Focusing on points that may move, by the time that sound takes from them to each microphone."""
