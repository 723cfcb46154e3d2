"""Brings labels in, and takes an import back."""

import os
from dataclasses import dataclass
from pathlib import Path

lazy import pandas as pd

from qcmonitor.study.frames import frame_of
from qcmonitor.study.workspace import Workspace
from qcmonitor.words import count
lazy from qcmonitor.config.settings import name_key
lazy from qcmonitor.monitor.outlines.files import paths_of
lazy from qcmonitor.monitor.outlines.importing import mask_import
lazy from qcmonitor.scales import tasks_with_files
lazy from qcmonitor.sources.garbled_names import refuse_garbled_names
lazy from qcmonitor.sources.labels import LabelFile, declared_raters, read_labels
lazy from qcmonitor.store.imports import list_imports, store_labels, void_import
lazy from qcmonitor.store.labels import label_rows, names_in_live_labels
lazy from qcmonitor.store.terms import id_of, ids_of, texts_of


@dataclass(frozen=True)
class Imported:
    """What became of one file. `id` is None for a dry run."""

    id: int | None
    name: str
    source: str | None
    rows: int
    stored: int
    known: int
    without_answer: int
    notes: tuple[str, ...]

    @property
    def summary(self) -> str:
        what = "dry run" if self.id is None else f"import {self.id}"
        stored = f"{count(self.stored, 'label')} {'would be ' * (self.id is None)}stored"
        others = f"{self.known:,} already known, {self.without_answer:,} without an answer"
        return f"{self.name} ({what}, {count(self.rows, 'row')}): {stored}, {others}."


class Importing(Workspace):
    def import_labels(
        self,
        labels: str | os.PathLike[str] | pd.DataFrame,
        *,
        source: str | None = None,
        rater: str | None = None,
        labelled_at: str | None = None,
        encoding: str | None = None,
        dry_run: bool = False,
    ) -> Imported:
        """Store all of a file's or a DataFrame's labels, or none. Those already stored are only counted."""
        given = Path(labels) if isinstance(labels, str | os.PathLike) else labels
        self.progress(f"Reading {given.name if isinstance(given, Path) else 'the labels'}")
        options = {"source": source, "rater": rater, "labelled_at": labelled_at, "encoding": encoding}
        file = read_labels(given, self.settings, stored=self._stored_between, **options)
        return self._import_file(file, dry_run=dry_run)

    def _import_file(self, file: LabelFile, *, dry_run: bool = False) -> Imported:
        refuse_garbled_names(file, known=self._known_among, live=self._live_among)
        about = {name: getattr(file, name) for name in ("name", "sha256", "source", "rows", "without_answer")}
        with mask_import(file, tasks_with_files(self.settings), self.folder) as masks:
            with self.database.reading() as connection:
                frame = masks.read(connection, self.progress)
            self.progress(f"Storing {len(frame):,} labels")
            with self._recording("import") as entry:
                receipt = store_labels(entry, frame, **about)
                if dry_run:
                    entry.abandon()
                else:
                    masks.store(entry)
        return Imported(
            id=None if dry_run else receipt.import_id,
            name=file.name,
            source=file.source,
            rows=file.rows,
            stored=receipt.stored,
            known=receipt.known,
            without_answer=file.without_answer,
            notes=(*file.notes, *masks.notes),
        )

    def _known_among(self, names: list[str]) -> set[str]:
        declared = set(map(name_key, declared_raters(self.settings)))
        with self.database.reading() as connection:
            stored = texts_of(connection, ids_of(names)).values()
        return {*stored, *(name for name in names if name_key(name) in declared)}

    def _live_among(self, names: list[str]) -> set[str]:
        with self.database.reading() as connection:
            return names_in_live_labels(connection, names)

    def _stored_between(self, task: str, start: int, stop: int) -> pd.DataFrame:
        """By which a reader tells an edited annotation from one that was only starred."""
        with self.database.reading() as connection:
            rows = label_rows(connection, id_of(task), between=(start, stop))
            rows = rows[rows.live]
            ids = {"item": rows.item, "rater": rows.rater, "answer": rows.answer}
            texts = {name: pd.Series(of).map(texts_of(connection, of)) for name, of in ids.items()}
            texts["answer"] = paths_of(connection, task, rows, texts["answer"], self.folder)
        return pd.DataFrame({**texts, "labelled_at": rows.labelled_at, "number": rows.number})

    def imports(self, *, latest: int | None = None) -> pd.DataFrame:
        """Every import, or the `latest` so many, with its file's hash and its counts."""
        columns = (
            "id recorded_at actor name source sha256 rows stored known without_answer voided_at void_reason"
        )
        with self.database.reading() as connection:
            return frame_of(list_imports(connection, latest=latest), columns.split())

    def void(self, import_id: int, *, reason: str, misread: bool = False) -> int:
        """Withdraw an import, and return how many labels no other import holds.

        A rater stays scored on a voided answer that is changed after a higher tier has read the item,
        unless the file was `misread`, so that its answers were never the raters' own.
        """
        with self._recording("void", reason) as entry:
            return void_import(entry, import_id, misread=misread)
