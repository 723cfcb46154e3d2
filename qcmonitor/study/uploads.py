"""Takes labels that arrive over HTTP. Their sender may name no file of the server's outside `masks/`."""

import re
import shutil
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from qcmonitor.errors import UserError
from qcmonitor.study.frames import Frame, frame_of
from qcmonitor.study.importing import Imported, Importing
lazy from qcmonitor.monitor.outlines.importing import FOLDER as MASKS
lazy from qcmonitor.sources.files import Opened, open_label_studio, opened, refusals_naming
lazy from qcmonitor.sources.labels import LabelFile, labels_of
lazy from qcmonitor.sources.tables.table import FOLDER

WEBHOOK = "Label Studio webhook"
_LONGEST_NAME = 200  # bytes


class Upload:
    """A private copy of a sent file, so that its preview and its import read the same bytes alike."""

    def __init__(self, name: str, content: IO[bytes], **how: str | None) -> None:
        """`how` may hold `source`, `rater` and `labelled_at`, as for `import_labels`."""
        self.how = how
        # A source may read the rater or the item from the name, so as much of it as is safe stays.
        name = re.sub(r'[\x00-\x1f<>:"|?*]', "_", re.split(r"[/\\]", name)[-1]).strip()
        if not name.strip(".") or len(name.encode()) > _LONGEST_NAME:
            raise UserError("The file's name is empty or too long. Rename it, and choose it again.")
        self._folder = TemporaryDirectory(prefix="qcmonitor-")
        self.path = Path(self._folder.name, name)
        with self.path.open("xb") as file:
            shutil.copyfileobj(content, file)

    def close(self) -> None:
        self._folder.cleanup()


@dataclass(frozen=True)
class Preview:
    upload: Upload
    found: Imported
    contents: Frame  # a row for each task and rater: `labels`, `first_at` and `last_at`


class Uploads(Importing):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        # Writers take turns anyway. In a queue here they neither poll the database nor crowd out the pages.
        self._receiving = threading.Lock()

    def import_upload(self, upload: Upload, *, dry_run: bool = False) -> Imported:
        """As `import_labels` would import the file, but with masks' paths starting from `masks/`."""
        with self._receiving:
            return self._import_file(self._read_upload(upload), dry_run=dry_run)

    def preview_upload(self, upload: Upload) -> Preview:
        """A dry run, with whose labels the file holds and from when, which shows a misread column."""
        file = self._read_upload(upload)
        times = file.labels.groupby(["task", "rater"], observed=True)["labelled_at"]
        spans = times.agg(labels="size", first_at="min", last_at="max").reset_index()
        contents = frame_of(spans.to_dict("records"), list(spans))
        return Preview(upload, self._import_file(file, dry_run=True), contents)

    def import_webhook(self, body: Any, *, source: str | None = None) -> Imported | None:
        """Store the answers in one of Label Studio's events, and no more of it. None where it has none."""
        if not isinstance(body, dict) or not isinstance(body.get("action"), str):
            raise UserError("This is not a Label Studio webhook's body, which is an object with an `action`.")
        annotation = body.get("annotation")
        if not annotation and body["action"] in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED"):
            raise UserError('The event has no annotation. Turn on "Send payload" in the webhook\'s settings.')
        if not annotation or (isinstance(annotation, dict) and annotation.get("was_cancelled")):
            return None
        # The project holds tokens and passwords, which must not even reach the import's hash.
        event = {
            "action": body["action"],
            "project": None,
            "task": body.get("task"),
            "annotation": annotation,
        }
        with self._receiving:
            with refusals_naming(WEBHOOK):
                labels = self._read_sent(open_label_studio(event, WEBHOOK), source=source)
            return self._import_file(labels)

    def _read_upload(self, upload: Upload) -> LabelFile:
        if not upload.path.exists():
            raise UserError("This upload was imported or discarded already. Choose the file again.")
        self.progress(f"Reading {upload.path.name}")
        with opened(upload.path) as file:
            return self._read_sent(file, **upload.how)

    def _read_sent(self, file: Opened, **how: str | None) -> LabelFile:
        settings = self.settings
        if file.format in ("mask", "dicom_seg"):
            raise UserError("it is a mask, whose file must stay on the server. Put it in the study's inbox/.")
        fenced = replace(file, folder=(self.folder / MASKS).resolve(), confined=True)
        labels = labels_of(fenced, settings, stored=self._stored_between, **how)
        if labels.source in settings.sources and FOLDER in settings.sources[labels.source].model_dump_json():
            raise UserError(
                "its source reads the name of its folder, which is not sent. Use `qcmonitor import`."
            )
        return labels
