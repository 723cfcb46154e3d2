"""The Python API, which the commands wrap. Each thing that a user does has a module of its own."""

from qcmonitor.study.auditing import Auditing
from qcmonitor.study.backups import Backups
from qcmonitor.study.browsing import Browsing
from qcmonitor.study.corrections import Corrections
from qcmonitor.study.exporting import Exporting
from qcmonitor.study.health import Health
from qcmonitor.study.inbox import Inbox
from qcmonitor.study.retraining import Retraining
from qcmonitor.study.running import Running
from qcmonitor.study.sampling import Sampling
from qcmonitor.study.signing_in import SigningIn
from qcmonitor.study.tokens import Tokens
from qcmonitor.study.uploads import Uploads
from qcmonitor.study.viewing import Viewing
from qcmonitor.study.windows import Windows


class Study(
    SigningIn,
    Tokens,
    Browsing,
    Viewing,
    Auditing,
    Health,
    Backups,
    Running,
    Retraining,
    Sampling,
    Inbox,
    Uploads,
    Corrections,
    Exporting,
    Windows,
):
    """A study folder: `Study("my-study").import_labels(frame)`, then `.run()` and `.status()`."""
