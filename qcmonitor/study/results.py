"""What the last cycle found."""

lazy import pandas as pd

from qcmonitor.monitor.snapshot import Snapshot, load_snapshot
from qcmonitor.scales.figures import Figures, OutlineFigures
from qcmonitor.store.results import stored_details
from qcmonitor.study.frames import frame_of
from qcmonitor.study.workspace import Workspace
lazy from qcmonitor.monitor.detail import RaterDetail

_ESTIMATE = ("metric", "pairs", "estimate", "ci_low", "ci_high")
_NESTED = ("latest", "blind", "classes", "outlines")  # figures that fit no single cell
_SIZE_ICC = {"size_icc": "estimate", "size_icc_low": "ci_low", "size_icc_high": "ci_high"}
_ADJUDICATION = (
    "task rater cases adjudicated sided_with overruled adjudication_rate sided_with_rate overruled_per_case"
)


class Results(Workspace):
    def snapshot(self, *, ended_alerts: bool = True) -> Snapshot:
        """All results and alerts, as objects."""
        with self.database.reading() as connection:
            return load_snapshot(connection, self.settings, self.now(), ended_alerts=ended_alerts)

    def status(self) -> pd.DataFrame:
        """A row for each task and rater: the state, its reason, and the figure on which it rests."""
        rows = [
            dict(rater) | (dict(rater.against[rater.judged_against]) if rater.judged_against else {})
            for rater in self.snapshot(ended_alerts=False).raters
        ]
        return frame_of(
            rows, ["task", "rater", "tier", "state", "reason", "labels", "judged_against", *_ESTIMATE]
        )

    def reliability(self) -> pd.DataFrame:
        """A row for each task, rater and reference, over all pairs."""
        rows = [
            dict(rater) | dict(figures) | _of_outlines(figures.outlines) | {"reference": reference.value}
            for rater in self.snapshot(ended_alerts=False).raters
            for reference, figures in rater.against.items()
        ]
        of_masks = (*OutlineFigures.model_fields, *_SIZE_ICC) if any(row["outlines"] for row in rows) else ()
        names = dict.fromkeys([*Figures.model_fields, *of_masks])
        others = [name for name in names if name not in (*_ESTIMATE, *_NESTED)]
        return frame_of(rows, ["task", "rater", "tier", "reference", *_ESTIMATE, *others])

    def adjudication(self) -> pd.DataFrame:
        """From the last cycle, a row for each adjudicated task (with no `rater`) and each of its readers."""
        rows = []
        for result in self.snapshot().tasks:
            if found := result.workflow.adjudication:
                rows.append(dict(found) | {"task": result.name, "adjudication_rate": found.rate})
                for reader in found.readers:
                    derived = {
                        name: getattr(reader, name)
                        for name in ("overruled", "sided_with_rate", "overruled_per_case")
                    }
                    rate = reader.adjudicated / reader.cases
                    rows.append(dict(reader) | derived | {"task": result.name, "adjudication_rate": rate})
        return frame_of(rows, _ADJUDICATION.split()).astype({"sided_with": "Int64", "overruled": "Int64"})

    def crowd(self) -> pd.DataFrame:
        """From the last cycle, how a crowd's agreement with the experts grows with the number of votes."""
        rows = [
            dict(votes) | {"task": result.name, "metric": result.metric}
            for result in self.snapshot().tasks
            if result.workflow.crowd
            for votes in result.workflow.crowd.by_votes
        ]
        return frame_of(rows, ["task", "votes", "metric", "pairs", "estimate", "ci_low", "ci_high"])

    def details(self, name: str, rater: str | None = None) -> dict[str, RaterDetail]:
        """What each rater's page plots, for a `TaskResult.name`."""
        with self.database.reading() as connection:
            stored = stored_details(connection, name, rater)
        return {who: RaterDetail.model_validate_json(text) for who, text in stored.items()}


def _of_outlines(figures: OutlineFigures | None) -> dict[str, object]:
    if figures is None:
        return {}
    return dict(figures) | {
        column: getattr(figures.size_icc, name, None) for column, name in _SIZE_ICC.items()
    }
