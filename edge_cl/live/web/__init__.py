"""`--http`: the page, and the verbs of `run` for other programs."""
