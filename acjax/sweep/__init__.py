"""Studies of many trained models beside the other methods."""
