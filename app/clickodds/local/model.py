"""Score an artifact in this process."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickodds import frames
from clickodds.errors import DataError
from clickodds.features.cells import Batch
from clickodds.kernels import Matrix
from clickodds.model.version import Trained
from clickodds.output import writing
from clickodds.schemas.base import DEFAULT_MODEL, Label
from clickodds.serving.decoder import Decoder
from clickodds.settings import Settings
from clickodds.store import archive, artifact
from clickodds.threads import in_parallel, spans

_UNLIMITED = 2**62
_ROWS_PER_THREAD = 20_000


class LocalModel:
    """It takes vectors, dicts, an array, a dict of columns, or a pandas or Polars frame.

    Columns of a frame that the model does not know are passed over, as in a file.
    """

    def __init__(self, trained: Trained) -> None:
        self._trained, self._model = trained, trained.model
        self._decoder = Decoder(
            self._model.signature, Settings.model_construct(max_rows=_UNLIMITED), most_cells=_UNLIMITED
        )

    @property
    def classes(self) -> list[Label]:
        """With two, the positive class is second."""
        return list(self._model.signature.classes)

    @property
    def features(self) -> list[str]:
        """In vector order."""
        return self._model.signature.names

    def predict(self, rows: Any, threshold: float = 0.5) -> NDArray[Any]:
        classes = np.array(self.classes, object if len(set(map(type, self.classes))) > 1 else None)
        labels: NDArray[Any] = classes[self._model.decide(self.predict_proba(rows), threshold)]
        return labels

    def predict_proba(self, rows: Any) -> Matrix:
        """Rows x classes."""
        return self._score(rows, log=False)

    def predict_log_proba(self, rows: Any) -> Matrix:
        return self._score(rows, log=True)

    def _score(self, rows: Any, log: bool) -> Matrix:
        if frames.is_frame(rows) and not frames.is_unnamed(rows):
            return self._score_frame(rows, log)
        numeric = isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.dtype.kind in "biuf"
        batch = self._decoder.of_matrix(rows) if numeric else None
        cells, items = self._decoder.decode(frames.scoring_body(rows))[0] if batch is None else batch

        def score(span: slice) -> Matrix:
            try:
                return self._model.probabilities(Batch(cells[span], items), log)
            except OverflowError as error:
                raise DataError(
                    f"The numbers of row {span.start + error.args[0]} are too large to score."
                ) from None

        return np.concatenate(in_parallel(score, spans(len(cells), _ROWS_PER_THREAD) or [slice(0, 0)]))

    def _score_frame(self, frame: Any, log: bool) -> Matrix:
        from clickodds.datasets.reader import table_of
        from clickodds.model.binding import bind_for_scoring, score_rows

        if (data := frames.to_polars(frame)).is_empty():
            return np.empty((0, len(self.classes)))
        table = table_of(data)
        return score_rows(
            self._model, table, bind_for_scoring(table, self._model.signature), np.arange(table.rows), log
        )

    def save(self, path: str | PathLike[str]) -> None:
        """As a zip file if the name ends in .zip, and otherwise as a folder."""
        if Path(path).suffix.lower() != ".zip":
            artifact.save(self._trained, Path(path), DEFAULT_MODEL)
            return
        with TemporaryDirectory() as folder, writing(Path(path)) as out:
            artifact.save(self._trained, Path(folder), DEFAULT_MODEL)
            out.writelines(archive.zipped(Path(folder)))


def load(path: str | PathLike[str]) -> LocalModel:
    """An artifact's zip file or folder."""
    return LocalModel(archive.open_artifact(Path(path), Settings()))
