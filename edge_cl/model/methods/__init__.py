"""A file for each row of `catalogue.METHODS`, which builds the method from its parts.

Each has `encode(pixels, outputs)`, `knowledge(model)` and `read_out(model)`, which returns a
`Solution`. One that trains also has `trainer(model)`. torch is imported only there, so that a small
lesson does not start it.
"""
