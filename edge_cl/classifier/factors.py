"""Solve a large linear system in little memory."""

import numpy as np

from edge_cl.classifier.statistics import Strips


class Factors:
    """Block elimination of a positive-definite matrix, whose strips it overwrites.

    `np.linalg.solve` would make two whole copies in double precision: eight times the memory.
    """

    def __init__(self, strips: Strips) -> None:
        self._strips = dict(sorted(strips.items()))
        for start, strip in self._strips.items():
            square, couplings = np.hsplit(strip, [len(strip)])
            np.linalg.cholesky(square)  # Raises unless it is positive definite.
            square[:] = np.linalg.inv(square)
            factors = square @ couplings
            for later, lower in self._strips.items():
                if (first := later - start - len(strip)) >= 0:
                    lower -= couplings[:, first : first + len(lower)].T @ factors[:, first:]
            couplings[:] = factors

    def halve(self) -> None:
        """Keep them in 16 bits, where only a few approximate solutions are still wanted."""
        for start, strip in self._strips.items():
            self._strips[start] = strip.astype(np.float16, copy=False)

    def solve(self, targets: np.ndarray) -> np.ndarray:
        solution = np.array(targets, np.float32, order="C")
        for start, held in self._strips.items():
            square, factors = np.hsplit(held.astype(np.float32, copy=False), [len(held)])
            rows, below = np.vsplit(solution[start:], [len(held)])
            below -= factors.T @ rows
            rows[:] = square @ rows
        for start, held in reversed(self._strips.items()):
            rows, below = np.vsplit(solution[start:], [len(held)])
            rows -= held[:, len(held) :].astype(np.float32, copy=False) @ below
        return solution
