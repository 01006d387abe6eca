"""Finding images and their labels, and decoding them."""
