"""Everything that one page works on. What is so is read from the dataset and the model, and kept nowhere else."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from acquisition.store import Dataset
from recognition.model.opened import Model
from recognition.model.storage import MANIFEST
from viewsphere.ui.bench import Bench
from viewsphere.ui.errors import PageError
from viewsphere.ui.jobs import Job, Lane
from viewsphere.ui.sight import LiveView
from viewsphere.ui.uploads import Uploads
from viewsphere.ui.wire import LIMITS


class Lab:
    def __init__(self, dataset: Dataset, model_path: Path, rig: str, keys: Path | None, source: str | None) -> None:
        self.dataset, self.model_path, self.source = dataset, model_path, source
        self.bench = Bench(rig, keys)
        self.cameras_path = model_path.absolute().parent / "cameras"
        self.computing, self.uploads = Lane(), Uploads()
        self.live = LiveView(keys)
        self._model: Model | None = None
        self._loading = threading.Lock()

    @property
    def trained(self) -> bool:
        return (self.model_path / MANIFEST).is_file()

    def model(self) -> Model:
        """The model as it is on disk now."""
        if not self.trained:
            raise PageError("There is no model yet. Capture or import an object, then train.")
        with self._loading:
            if self._model is None or self._model.changed_on_disk():
                self._model = Model.load(self.model_path)
            return self._model

    @property
    def occupant(self) -> Job | None:
        """The job that has the dataset to itself."""
        capture = self.bench.lane.running
        return capture if capture and capture.kind == "capture" else self.computing.running

    def require_free(self) -> None:
        if job := self.occupant:
            raise PageError(f"{job.title} is using the dataset. Wait until it has finished, or cancel it.")

    def compute(self, kind: str, title: str, work: Callable[[Job], object], **details: Any) -> dict[str, Any]:
        self.require_free()
        return self.computing.start(kind, title, work, **details).as_json()

    def state(self) -> dict[str, Any]:
        lanes = (self.bench.lane, self.computing, self.live.lane)
        jobs = {kind: job.as_json() for lane in lanes for kind, job in lane.jobs.items()}
        # Read after the jobs, so that one that has ended shows in them.
        watched = (self.dataset.index.journal.path, self.model_path / MANIFEST, self.model_path, self.cameras_path)
        stamps = [(status.st_mtime_ns, status.st_size) for status in (path.stat() for path in watched if path.exists())]
        return {
            "jobs": jobs,
            # Another program writes the journal before it commits, and this number changes only then.
            "revision": str([stamps, self.dataset.index.value("PRAGMA data_version")]),
            "occupied": self.occupant is not None,
            "rig": self.bench.state(),
            "question": self.bench.questions.open,
            "limits": LIMITS,
            "trained": self.trained,
            "source": self.source is not None,  # not the address itself, which may hold a password
        }

    def close(self) -> None:
        for lane in (self.live.lane, self.computing):
            lane.finish()
        self.uploads.close()
        self.bench.close()
