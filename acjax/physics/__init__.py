"""The one model of propagation that simulation, steering, the networks and the fit all use."""
