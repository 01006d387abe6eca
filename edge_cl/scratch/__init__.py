"""`scratch`: a small network that learns from pixels, with no pretrained weights."""
