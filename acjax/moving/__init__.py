"""The job for a region that travels or turns, and for the methods that work on samples."""
