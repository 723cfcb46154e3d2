"""What the server does between requests."""

import logging
import threading
import time

from qcmonitor.allocator import empty_pool
from qcmonitor.errors import UserError
from qcmonitor.study.users import Role
from qcmonitor.web.context import Site

_log = logging.getLogger(__name__)
_EVERY_SECONDS = 2.0
_IDLE_SHARE = 0.1  # of one processor


class Background(threading.Thread):
    """Loads each cycle's results before anybody asks for them, and clears away old jobs and memory."""

    def __init__(self, site: Site) -> None:
        super().__init__(name="background")
        self._site, self._stopping = site, threading.Event()

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self.do_what_is_due()
            except UserError:
                pass  # the page that needs them will say why
            except Exception:
                _log.exception("Loading ahead failed")
            self._rest()

    def _rest(self) -> None:
        before = time.process_time()
        self._stopping.wait(_EVERY_SECONDS)
        if time.process_time() - before < _IDLE_SHARE * _EVERY_SECONDS:
            empty_pool()

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def do_what_is_due(self) -> None:
        self._site.jobs.forget_old()
        study = self._site.study
        roles = {account.role for account in study.accounts() if not account.disabled}
        for role, view in ((Role.COORDINATOR, study.view), (Role.SPONSOR, study.sponsor_view)):
            if role in roles:
                _ = view().overview
        # Beside a job, which may hold a whole task too, this would double the memory.
        while (
            roles and not (self._stopping.is_set() or self._site.jobs.any_running) and study.prepare_items()
        ):
            pass
