"""Empties the outbox. A message counts as sent to a destination only after that destination has taken it."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from qcmonitor.config import Settings
from qcmonitor.errors import UserError
from qcmonitor.monitor.alerts import MONITOR, load_alerts
from qcmonitor.notify.destinations import Destination, destinations
from qcmonitor.notify.messages import Message, load_messages
from qcmonitor.retraining.packs import Pack, load_packs
from qcmonitor.store.database import Database
from qcmonitor.store.outbox import record_delivery, record_failure, take_from_outbox
from qcmonitor.times import microseconds
lazy from qcmonitor.notify.transport import send

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 15, 3600
_AT_ONCE = 8
_log = logging.getLogger(__name__)

Files = Callable[[Pack], Sequence[tuple[str, bytes]]]  # what a pack's mail carries


@dataclass
class Delivered:
    sent: int = 0
    errors: dict[str, str] = field(default_factory=dict)  # by the setting that names the destination

    @property
    def problems(self) -> list[str]:
        return [
            f"Not sent to {setting}, and kept for another try. {why}" for setting, why in self.errors.items()
        ]


class Courier:
    def __init__(self, files: Files) -> None:
        self._files = files
        # Sent while the database was away: recorded as soon as it is back, and not sent again.
        self._unrecorded: set[tuple[int, Destination]] = set()

    def deliver(self, database: Database, settings: Settings, *, early: bool) -> Delivered:
        """`early` also tries the destinations whose next try is not yet due."""
        outcome = Delivered()
        with database.reading() as connection:
            waiting = load_messages(connection, waiting=True)
        if not waiting:
            return outcome
        with database.turn("delivery"):
            for message_id, destination in list(self._unrecorded):
                self._record(database, message_id, destination)
            queues: dict[str, list[tuple[Message, Destination, Pack | None]]] = defaultdict(list)
            for message, pack in self._sendable(database, settings):
                for destination in owed(message, settings):
                    queues[destination.key].append((message, destination, pack))

            def work_through(
                queue: list[tuple[Message, Destination, Pack | None]],
            ) -> list[tuple[str, str | None]]:
                results: list[tuple[str, str | None]] = []
                for message, destination, pack in queue:
                    working = not any(error for _, error in results)
                    if (early and working) or _due_at(message, destination) <= database.clock():
                        results.append(
                            (destination.setting, self._send(database, settings, message, destination, pack))
                        )
                return results

            with ThreadPoolExecutor(_AT_ONCE) as threads:  # a server that hangs holds up no other
                for results in threads.map(work_through, queues.values()):
                    outcome.sent += sum(error is None for _, error in results)
                    outcome.errors |= {setting: error for setting, error in results if error}
            if outcome.sent:
                self._sendable(database, settings)
        return outcome

    def _sendable(self, database: Database, settings: Settings) -> list[tuple[Message, Pack | None]]:
        """Takes from the outbox what has arrived everywhere or has been overtaken, and returns the rest.

        A pack that the monitor assigned waits while its signal is gone.
        """
        with database.reading() as connection:
            waiting = load_messages(connection, waiting=True)
            with_packs = any(message.pack_id for message in waiting)
            packs = {pack.id: pack for pack in load_packs(connection)} if with_packs else {}
            gone = {alert.id for alert in load_alerts(connection) if alert.vanished} if with_packs else set()
        sendable = []
        for message in waiting:
            pack = packs.get(message.pack_id or 0)
            if (message.deliveries and not owed(message, settings)) or (pack and pack.ending):
                with database.writing() as connection:
                    take_from_outbox(connection, message.id)
            elif not (pack and pack.assigned_by == MONITOR and gone.issuperset(pack.alerts)):
                sendable.append((message, pack))
        return sendable

    def _send(
        self,
        database: Database,
        settings: Settings,
        message: Message,
        destination: Destination,
        pack: Pack | None,
    ) -> str | None:
        """Returns why it failed, if it did."""
        try:
            files = self._files(pack) if pack else ()
            send(destination.address, settings.notify.mail_server, message.title, message.body, files)
        except (UserError, OSError) as error:
            failures = 1 + sum(r.failures for r in message.retries if r.destination == destination.key)
            wait = min(FIRST_RETRY_SECONDS * 2 ** (failures - 1), LONGEST_RETRY_SECONDS)
            with database.writing() as connection:
                record_failure(
                    connection,
                    message.id,
                    destination.key,
                    setting=destination.setting,
                    failures=failures,
                    due_at=database.clock() + wait * 1_000_000,
                    error=str(error),
                )
            return str(error)
        self._unrecorded.add((message.id, destination))
        self._record(database, message.id, destination)
        _log.info("Sent message %s to %s", message.id, destination.setting)
        return None

    def _record(self, database: Database, message_id: int, destination: Destination) -> None:
        with database.recording("delivery", actor=MONITOR) as entry:
            record_delivery(entry, message_id, destination.key, destination.setting)
        self._unrecorded.discard((message_id, destination))


def owed(message: Message, settings: Settings) -> list[Destination]:
    """By today's settings, so that a message reaches an address that was corrected after it was written."""
    reached = {delivery.destination for delivery in message.deliveries}
    return [d for d in destinations(settings, message.audience, message.rater) if d.key not in reached]


def _due_at(message: Message, destination: Destination) -> int:
    return next((microseconds(r.due_at) for r in message.retries if r.destination == destination.key), 0)
