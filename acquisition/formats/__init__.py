"""Other tools' layouts, in and out of a dataset."""

from acquisition.formats.cameras import calibrate
from acquisition.formats.exporter import ExportReport, export_views
from acquisition.formats.importer import import_views
from acquisition.formats.ingest import ImportReport
from acquisition.formats.poses import read_poses

__all__ = ["ExportReport", "ImportReport", "calibrate", "export_views", "import_views", "read_poses"]
