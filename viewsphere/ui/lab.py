"""Everything that one page works on."""

import threading
from pathlib import Path
from typing import Any

from acquisition.store import Dataset
from recognition.evaluation.summary import Evaluation
from recognition.model.opened import Model
from recognition.model.storage import MANIFEST
from viewsphere.ui.bench import Bench
from viewsphere.ui.errors import PageError
from viewsphere.ui.jobs import Lane
from viewsphere.ui.sight import LiveView


class Lab:
    def __init__(self, dataset: Dataset, model_path: Path, rig: str, keys: Path | None, source: str | None) -> None:
        self.dataset, self.model_path, self.source = dataset, model_path, source
        self.bench = Bench(rig, keys)
        self.learning, self.reviewing = Lane(), Lane()
        self.live = LiveView(keys)
        self.evaluation: Evaluation | None = None
        self._model: Model | None = None
        self._loading = threading.Lock()

    @property
    def trained(self) -> bool:
        return (self.model_path / MANIFEST).is_file()

    def model(self) -> Model:
        """The model as it is on disk now."""
        if not self.trained:
            raise PageError("There is no model yet. Capture an object, then train.")
        with self._loading:
            if self._model is None or self._model.changed_on_disk():
                self._model = Model.load(self.model_path)
            return self._model

    def state(self) -> dict[str, Any]:
        lanes = (self.bench.lane, self.learning, self.reviewing, self.live.lane)
        return {
            "jobs": {kind: job.as_json() for lane in lanes for kind, job in lane.jobs.items()},
            "rig": self.bench.state(),
            "question": self.bench.questions.open,
            "trained": self.trained,
            "source": self.source is not None,  # not the address itself, which may hold a password
        }

    def close(self) -> None:
        for lane in (self.live.lane, self.learning, self.reviewing):
            lane.finish()
        self.bench.close()
