"""Teaching from files: photographs, a video, a mesh, or views that are labelled already."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from flask import Blueprint, request

from acquisition.formats.importer import labels_its_views
from acquisition.store import contents, list_pictures
from recognition.reconstruction import FEWEST_VIEWS
from viewsphere.importing import MESH_SUFFIXES, VIDEO_SUFFIXES, import_views
from viewsphere.ui.errors import PageError
from viewsphere.ui.jobs import Job
from viewsphere.ui.lab import Lab
from viewsphere.ui.uploads import Batch
from viewsphere.ui.wire import Form, new_name


class Upload(Form):
    batch: str


class Import(Batch):
    object: str
    add: bool = False  # the user knows that the name is in use
    length: float | None = None
    unit: str | None = None
    picture: str | None = None  # the one that is marked
    point: tuple[float, float] | None = None
    box: tuple[float, float, float, float] | None = None


def add_routes(api: Blueprint, lab: Lab) -> None:
    @api.post("/upload")
    def upload() -> dict:
        lab.uploads.add(Upload.read(from_query=True).batch, request.stream, request.content_length or 0)
        return {}

    @api.post("/import")
    def start_importing() -> dict:
        asked = Import.read()
        name = lab.dataset.require_object(asked.object) if asked.add else new_name(asked.object)
        if not asked.add and lab.dataset.view_count(name):
            raise PageError(f"There is an object {name!r} already. Add to it, or type another name.")
        lab.require_free()
        scratch = lab.uploads.take(asked)

        def work(job: Job) -> dict:
            with scratch as job.scratch:
                source, options = _source(Path(job.scratch), name, asked)
                report = import_views(source, lab.dataset, progress=job.progress, **options)
                unused = [] if name in report.objects else [f"These views name their objects, so {name!r} is not used."]
                return asdict(report) | {"notes": [*unused, *map(job.worded, report.notes)]}

        return lab.compute("import", f"Importing {name}", work, object=name)


def _source(folder: Path, name: str, asked: Import) -> tuple[Path, dict[str, Any]]:
    """What is to be imported of the files, and the options that go with its kind."""
    while len(inner := contents(folder)) == 1 and inner[0].is_dir():
        folder = inner[0]
    if labels_its_views(folder):
        if asked.length:
            raise PageError("These views are labelled already, and take no length. Leave it out.")
        return folder, {}
    files = [file for file in folder.rglob("[!.]*") if file.is_file()]
    meshes, videos = ([f for f in files if f.suffix.lower() in kinds] for kinds in (MESH_SUFFIXES, VIDEO_SUFFIXES))
    options = {"object": name, "length": asked.length}
    if not meshes and len(list_pictures(folder)) >= (FEWEST_VIEWS if videos else 1):  # phones keep clips beside them
        return folder, options | asked.model_dump(include={"picture", "point", "box"})
    if len(meshes or videos) != 1:
        raise PageError("Give the photographs of one object, or one video, or one mesh with its textures.")
    return (meshes[0], options | {"unit": asked.unit}) if meshes else (videos[0], options)
