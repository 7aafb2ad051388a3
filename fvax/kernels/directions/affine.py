"""Affine maps of rows, in double precision and in runs that stay in cache."""

from dataclasses import dataclass

import numpy as np

_RUN, _FEWEST_ROWS = 2**16, 512  # numbers, and rows


@dataclass(frozen=True)
class Affine:
    """rows -> `(rows - centre) @ matrix + offset`, for each encoder, which leads every array.

    A `matrix` of (encoder, column) scales the columns. With `back`, the map is instead
    `rows - (rows - centre) @ matrix @ back`.
    """

    centre: np.ndarray
    matrix: np.ndarray
    offset: np.ndarray | None = None
    back: np.ndarray | None = None

    @classmethod
    def taking(cls, centre: np.ndarray, edits: list[tuple[np.ndarray, np.ndarray]]) -> "Affine":
        """The map that takes `(rows - centre) @ reads @ moves` away, from each encoder's pair."""
        rank, n_columns = max(len(moves) for _, moves in edits), centre.shape[1]
        reads = np.stack([np.pad(own, [(0, 0), (0, rank - own.shape[1])]) for own, _ in edits])
        moves = np.stack([np.pad(own, [(0, rank - len(own)), (0, 0)]) for _, own in edits])
        if 2 * rank < n_columns:
            return cls(centre, reads, back=moves)
        return cls(centre, np.eye(n_columns) - reads @ moves, centre)

    @property
    def width(self) -> int:
        return (self.matrix if self.back is None else self.back).shape[-1]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """(row, encoder * column) -> the same."""
        n_encoders, n_columns = self.centre.shape
        given = rows.reshape(len(rows), n_encoders, n_columns)
        found = np.empty((len(rows), n_encoders, self.width))
        step = max(_RUN // max(n_columns, self.width), _FEWEST_ROWS)
        for encoder, (centre, matrix) in enumerate(zip(self.centre, self.matrix, strict=True)):
            for start in range(0, len(rows), step):
                own = given[start : start + step, encoder]
                out, centred = found[start : start + step, encoder], own - centre
                if self.back is not None:
                    np.matmul(centred @ matrix, self.back[encoder], out=centred)
                    np.subtract(own, centred, out=out)
                else:
                    (np.multiply if matrix.ndim == 1 else np.matmul)(centred, matrix, out=out)
                if self.offset is not None:
                    out += self.offset[encoder]
        return found.reshape(len(rows), n_encoders * self.width)
