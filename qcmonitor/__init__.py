"""A quality-control monitor for clinical-trial labelling."""

from qcmonitor.errors import UserError
lazy from qcmonitor.study.api import Study
lazy from qcmonitor.study.drafting import start_study

__all__ = ["Study", "UserError", "start_study"]
__version__ = "0.1.0"
