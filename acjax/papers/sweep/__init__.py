"""Studies of many trained models beside the other methods. Imports `analysis` and `report`."""
