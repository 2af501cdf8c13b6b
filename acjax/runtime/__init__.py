"""How arrays are computed quickly, and within the machine's means. Nothing here is acoustics."""
