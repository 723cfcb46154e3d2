"""Assigns packs, by itself after an alert or when a person asks."""

from collections.abc import Mapping

from qcmonitor.errors import UserError
from qcmonitor.monitor.alerts import MONITOR, PACK_HELD, add_step
from qcmonitor.monitor.results import CHARTED_KINDS, Finding
from qcmonitor.monitor.snapshot import Snapshot
from qcmonitor.retraining import assigning
from qcmonitor.retraining.materials import Material, load_materials
from qcmonitor.retraining.packs import Pack, load_packs
from qcmonitor.store.chain import Entry, head
from qcmonitor.study.alerting import Alerting, find_alert
from qcmonitor.study.failures import attempt
from qcmonitor.study.packs import Packs
from qcmonitor.words import listed
lazy from qcmonitor.retraining.composing import Composer, Draft
lazy from qcmonitor.retraining.evidence import task_reads

ByRater = Mapping[str, Mapping[int, Finding]]  # and then by alert


class Retraining(Packs, Alerting):
    def materials(self) -> list[Material]:
        """All that `materials/` offers, with its tags."""
        return load_materials(self.folder / "materials", self.settings)

    def retrain(self, alert_id: int, *, rater: str | None = None, note: str = "") -> Pack:
        """Assign a pack for an alert, in place of any that the rater has not finished on that task.

        Where the alert could not tell who moved, `rater` says who did and `note` how that is known.
        """
        snapshot, alert = self.snapshot(), self.alert(alert_id)
        if alert.kind not in CHARTED_KINDS:
            raise UserError(f"Alert {alert_id} is about a gap in checking, which retraining would not mend.")
        if alert.rater is None and not (rater and note.strip()):
            raise UserError(
                f"Alert {alert_id} cannot tell who moved. Once you know, name them with --rater "
                "and say how you know with --note."
            )
        person = self._person(snapshot, rater or alert.rater or "")
        if alert.concerns and not any(self.settings.same_person(person, name) for name in alert.concerns):
            raise UserError(f"Alert {alert_id} is about {listed(alert.concerns, 'or')}, not {person}.")
        finding = assigning.current_finding(snapshot, alert) or alert
        return self._assign_by_hand(self.settings.task_of(alert.task), person, {alert_id: finding}, note)

    def qualify(self, rater: str, *, task: str, note: str = "") -> Pack:
        """Assign the task's material and a test, as to a new rater."""
        return self._assign_by_hand(task, self._person(self.snapshot(), rater), {}, note)

    def _assign_by_hand(self, task: str, rater: str, findings: Mapping[int, Finding], note: str) -> Pack:
        (draft,) = self._drafts(self._task(task), {rater: findings})
        if not findings and draft.content.no_exam:
            raise UserError(draft.content.no_exam)
        with self._recording("pack assigned", note.strip() or None) as entry:
            alerts = [find_alert(entry.connection, alert_id) for alert_id in findings]
            for alert in alerts:
                if not alert.is_open:
                    raise UserError(
                        f"Alert {alert.id} is already {alert.state}. `qcmonitor qualify` needs no alert."
                    )
                if not alert.acknowledged:
                    add_step(entry, alert.id, "acknowledged", note.strip())
            pack_id = assigning.assign(entry, draft, list(findings), replacing=self._open_pack(entry, draft))
        self._announce()
        return self.pack(pack_id)

    def _assign_due(self, snapshot: Snapshot, troubles: dict[str, str]) -> bool:
        """Returns whether any alert was due a pack."""
        if not self.settings.retraining.automatic or not snapshot.open_alerts:
            return False
        due = assigning.due_a_pack(snapshot, self.packs())
        for task, by_rater in due.items():
            with attempt(f"assigning packs on {task}", troubles):
                recent = self._hold_old(snapshot, by_rater)
                for draft in self._drafts(task, recent) if recent else ():
                    with self.database.recording("pack assigned", actor=MONITOR) as entry:
                        self._assign_unless_overtaken(entry, draft, list(recent[draft.rater]))
        return bool(due)

    def _hold_old(self, snapshot: Snapshot, by_rater: ByRater) -> ByRater:
        """Returns the findings that are not held."""
        recent: dict[str, dict[int, Finding]] = {}
        with self.database.recording("pack held", actor=MONITOR) as entry:
            for rater, findings in by_rater.items():
                for alert_id, finding in findings.items():
                    if why := assigning.reason_to_hold(finding, snapshot, self.now()):
                        add_step(entry, alert_id, PACK_HELD, why)
                    else:
                        recent.setdefault(rater, {})[alert_id] = finding
        return recent

    def _assign_unless_overtaken(self, entry: Entry, draft: Draft, alert_ids: list[int]) -> None:
        """A person may have dismissed the alert, or assigned a pack, while this one was being drafted."""
        alerts = [find_alert(entry.connection, alert_id) for alert_id in alert_ids]
        waiting = [alert.id for alert in alerts if alert.is_open and not alert.has_step("retraining")]
        earlier = self._open_pack(entry, draft)
        if earlier and earlier.alerts and earlier.exam:
            assigning.cover(
                entry, earlier.id, waiting, f"Pack {earlier.id}, which is under way, covers this."
            )
        elif waiting:
            assigning.assign(entry, draft, waiting, replacing=earlier)

    def _open_pack(self, entry: Entry, draft: Draft) -> Pack | None:
        return assigning.open_pack(load_packs(entry.connection), self.settings, draft.task, draft.rater)

    def _drafts(self, task: str, by_rater: ByRater) -> list[Draft]:
        self.progress(f"Putting together a pack on {task}")
        with self.database.reading() as connection:
            composer = Composer(connection, self.settings, task, self.materials())
            reads, last = task_reads(connection, self.settings, task), head(connection)
            seed = int(last.hash[:12], 16) if last else 0  # nobody can foresee it, and anybody can check it
            return [
                composer.draft(rater, reads.evidence(rater), list(findings.values()), seed=seed + number)
                for number, (rater, findings) in enumerate(by_rater.items())
            ]
