"""A dataset: opening it, and checking that it is whole."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from acquisition.store.durable import sync_folder
from acquisition.store.editor import DatasetEditor
from acquisition.store.errors import DatasetError
from acquisition.store.index import INDEX_NAME, Index, has_stored_data
from acquisition.store.merging import merge
from acquisition.store.ownership import contents
from acquisition.store.parallel import parallel_map
from acquisition.store.records import Damage, Progress, View


class Dataset(DatasetEditor):
    """A folder of pose-labelled views. Threads may share one `Dataset`, and processes may share the folder."""

    @classmethod
    def open(cls, path: str | Path) -> Self:
        path = Path(path)
        if not (path / INDEX_NAME).is_file() and not has_stored_data(path):
            if (path / "poses.csv").is_file():
                raise DatasetError(f"{path} is a folder of views. Make a dataset: `viewsphere import {path} DATASET`.")
            raise DatasetError(
                f"There is no dataset at {path}. Check the path, or make one with `viewsphere acquire` or `import`."
            )
        return cls(path, _caught_up(Index(path, create=False)))

    @classmethod
    def create(cls, path: str | Path) -> Self:
        """Open the dataset at `path`, making it first if the folder is new or empty."""
        path = Path(path)
        if path.is_file():
            raise DatasetError(f"{path} is a file, but a dataset is a folder. Choose another name.")
        path.mkdir(parents=True, exist_ok=True)
        if contents(path) and not (path / INDEX_NAME).exists():
            if has_stored_data(path):
                return cls.open(path)  # which says how to rebuild the index
            raise DatasetError(f"{path} holds other files and is not a dataset. Choose a new or empty folder.")
        dataset = cls(path, _caught_up(Index(path, create=True)))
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
        try:
            self.index.require_whole()
            self.index.catch_up()
        except DatasetError as error:
            return [Damage(str(error))]
        damage = []
        done, total = 0, self.view_count()
        for name in self.objects():
            views = self.views(name)
            for view, problem in zip(views, parallel_map(self._problem_of, views), strict=True):
                if problem:
                    damage.append(Damage(problem, view))
                done += 1
                if progress:
                    progress(done, total)
            problems = ((self.files.problem(file), file) for _, _, file in self.backdrops(name))
            damage += [Damage(f"{name}, empty table: {text}", backdrop=file) for text, file in problems if text]
        return damage

    def set_aside(self, progress: Progress | None = None) -> list[Damage]:
        """Remove what `verify` finds damaged, and return it. Capturing or importing again then takes just that."""
        damage = self.verify(progress)
        if damage and not (damage[0].view or damage[0].backdrop):
            raise DatasetError(damage[0].problem)
        with self.index.transaction() as connection:
            self.remove_views((item.view.id for item in damage if item.view), reason="set aside as damaged")
            connection.executemany("DELETE FROM backdrops WHERE file = ?", [[item.backdrop] for item in damage])
        return damage

    def merge(self, other: "Dataset", progress: Progress | None = None) -> int:
        """Copy in another dataset's objects and views. Returns how many views were new."""
        return merge(other, self, progress).added

    def _problem_of(self, view: View) -> str | None:
        return self.files.problem(view.file) or (view.mask_file and self.files.problem(view.mask_file))


def _caught_up(index: Index) -> Index:
    with suppress(DatasetError):  # a read-only one is read as it is, and `verify` says so
        index.catch_up()
    return index
