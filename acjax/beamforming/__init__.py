"""The methods that make a source map, one file each, and what they share."""
