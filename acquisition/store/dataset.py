"""A dataset: opening it, checking it, and removing from it with undo."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from acquisition.store.durable import sync_folder
from acquisition.store.errors import DatasetError
from acquisition.store.index import INDEX_NAME, Index
from acquisition.store.records import Damage, Progress
from acquisition.store.writer import DatasetWriter


class Dataset(DatasetWriter):
    """A folder of pose-labelled views. Threads may share one `Dataset`, and processes may share the folder."""

    @classmethod
    def open(cls, path: str | Path) -> Self:
        path = Path(path)
        if not (path / INDEX_NAME).is_file():
            if (path / "poses.csv").is_file():
                raise DatasetError(f"{path} is a folder of views. Make a dataset: `viewsphere import {path} DATASET`.")
            raise DatasetError(
                f"There is no dataset at {path}. Check the path, or make one with `viewsphere acquire` or `import`."
            )
        return cls(path, Index(path, create=False))

    @classmethod
    def create(cls, path: str | Path) -> Self:
        """Open the dataset at `path`, making it first if the folder is new or empty."""
        path = Path(path)
        if path.is_file():
            raise DatasetError(f"{path} is a file, but a dataset is a folder. Choose another name.")
        path.mkdir(parents=True, exist_ok=True)
        occupied = any(entry.name not in _SYSTEM_FILES and entry.name[0] != "." for entry in path.iterdir())
        if occupied and not (path / INDEX_NAME).exists():
            raise DatasetError(f"{path} holds other files and is not a dataset. Choose a new or empty folder.")
        dataset = cls(path, Index(path, create=True))
        if not dataset.files.folder.exists():
            dataset.files.folder.mkdir(exist_ok=True)
            sync_folder(path)
            sync_folder(path.absolute().parent)
        return dataset

    def close(self) -> None:
        self.index.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def verify(self, progress: Progress | None = None) -> list[Damage]:
        """Check the index, and every file against its digest. An empty list means that all is whole."""
        damage = []
        for name in self.objects():
            for view in self.views(name):
                try:
                    self.files.get(view.file)
                except DatasetError as error:
                    damage.append(Damage(str(error), view))
        return damage

    def remove_views(self, ids: Iterable[int], *, reason: str = "removed") -> int:
        """Take views out, so that their poses can be captured again; `undo` puts them back. Returns how many."""
        with self.index.transaction() as connection:
            views = [self.view(id) for id in set(ids)]
            if views:
                removal = self._begin_removal(reason)
                connection.executemany("UPDATE views SET removal = ? WHERE id = ?", [(removal, v.id) for v in views])
        return len(views)

    def _begin_removal(self, reason: str) -> int:
        return self.index.value("INSERT INTO removals VALUES (NULL, ?, ?) RETURNING id", (time.time(), reason))


_SYSTEM_FILES = ("Thumbs.db", "desktop.ini", "lost+found")
