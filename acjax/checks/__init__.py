"""What is wrong with the channels, and what the array resolves. Arrays in, findings out."""
