"""Limits that the readers share with the functions of arrays. Imports no JAX."""

MAX_MICS = 2048
