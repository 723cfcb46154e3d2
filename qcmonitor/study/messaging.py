"""Writes messages to the outbox, and delivers them."""

from collections.abc import Sequence
from functools import cached_property

from sqlalchemy import Connection

from qcmonitor.errors import UserError
from qcmonitor.monitor.alerts import MONITOR
from qcmonitor.monitor.snapshot import Snapshot
from qcmonitor.retraining.packs import Pack, load_packs
from qcmonitor.store.labels import NOW
from qcmonitor.store.results import first_cycle_at
from qcmonitor.study.workspace import Workspace
from qcmonitor.times import moment
lazy from qcmonitor.notify.announcements import (
    Announcement,
    Trouble,
    announcement,
    digest,
    escalation,
    for_coordinator,
)
lazy from qcmonitor.notify.courier import Courier, Delivered
lazy from qcmonitor.notify.destinations import destinations
lazy from qcmonitor.notify.letters import for_raters
lazy from qcmonitor.notify.messages import Message, load_messages
lazy from qcmonitor.notify.transport import send
lazy from qcmonitor.reports.pack import MOST_MAILED_BYTES, pack_files
lazy from qcmonitor.store.outbox import covered_topics, delivered_packs, enqueue


class Messaging(Workspace):
    def messages(self, *, waiting: bool = False, up_to: int = NOW) -> list[Message]:
        """Every message, with where and when it arrived; or only those that are still in the outbox."""
        with self.database.reading() as connection:
            return load_messages(connection, waiting=waiting, up_to=up_to)

    def deliver(self, *, early: bool = True) -> Delivered:
        """Send what is in the outbox. Without `early`, what has failed waits until its next try is due."""
        return self._courier.deliver(self.database, self.settings, early=early)

    def test_notifications(self, rater: str | None = None) -> dict[str, str | None]:
        """Send a test to the coordinator's and the escalation addresses, or to one rater's, past the outbox.

        Returns, for each destination, why it failed or else None.
        """
        settings = self.settings
        if not (chosen := destinations(settings, "rater" if rater else "escalation", rater)):
            where = f"for {rater!r} under [notify.raters]" if rater else "to urls under [notify]"
            raise UserError(f"There is nowhere to send it. Add an address {where} in study.toml.")
        test = announcement(
            settings, "coordinator", [], "test", ["Messages about this study reach you here."]
        )
        outcome: dict[str, str | None] = dict.fromkeys(destination.setting for destination in chosen)
        for destination in chosen:
            try:
                send(destination.address, settings.notify.mail_server, test.title, test.body)
            except UserError as error:
                outcome[destination.setting] = str(error)
        return outcome

    def _announce(self, snapshot: Snapshot | None = None, troubles: Sequence[Trouble] = ()) -> None:
        """Write what no message covers yet: to raters, and with a cycle's snapshot to the coordinator too."""
        notify = self.settings.notify
        if notify.urls or notify.escalate_to or notify.raters:
            with self.database.recording("message", actor=MONITOR) as entry:
                for news in self._news(entry.connection, snapshot, troubles):
                    enqueue(entry, **vars(news))

    def _news(
        self, connection: Connection, snapshot: Snapshot | None, troubles: Sequence[Trouble]
    ) -> list[Announcement]:
        settings, now = self.settings, self.now()
        covered, packs = covered_topics(connection), load_packs(connection)
        news: list[Announcement | None] = []
        if snapshot:
            began = first_cycle_at(connection)
            news += [
                for_coordinator(snapshot, packs, troubles, covered, now),
                escalation(snapshot, covered),
                digest(snapshot, packs, covered, now if began is None else moment(began), now),
            ]
        news += for_raters(settings, packs, covered, delivered_packs(connection), now)
        return [one for one in news if one and destinations(settings, one.audience, one.rater)]

    @cached_property
    def _courier(self) -> Courier:
        return Courier(self._mailed_files)

    def _mailed_files(self, pack: Pack) -> list[tuple[str, bytes]]:
        settings, materials = self.settings, self.folder / "materials"
        files = pack_files(
            pack, settings, materials, with_items=settings.notify.send_items, room=MOST_MAILED_BYTES
        )
        return list(files.items())
