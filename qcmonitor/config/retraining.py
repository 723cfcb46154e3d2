"""`[retraining]`: what a pack holds, and what it takes to pass its test."""

import re
from datetime import timedelta
from urllib.parse import quote

from pydantic import Field, ValidationInfo, field_validator

from qcmonitor.config.base import Duration, Table

FEWEST_TEST_ITEMS = 10


class PackRules(Table):
    examples: int = Field(default=8, ge=0, le=100)
    test_items: int = Field(default=30, ge=FEWEST_TEST_ITEMS, le=1000)
    pass_mark: float = Field(default=0.8, gt=0, le=1, strict=True)
    item_url: str | None = None

    @field_validator("item_url")
    @classmethod
    def _leads_to_an_item(cls, url: str | None) -> str | None:
        if url is not None and not re.match(r"https?://[^/@\s]+[/?#]\S*\{item\}", url):
            raise ValueError(
                'write a web address with {item} in it and no password, such as "https://viewer/case/{item}"'
            )
        return url


class TaskRules(PackRules):
    tolerance: float | None = Field(default=None, ge=0, strict=True)  # in the task's unit, or in grades


class Retraining(PackRules):
    automatic: bool = True
    recent_within: Duration = timedelta(days=30)  # an older signal waits for a person
    tasks: dict[str, TaskRules] = Field(default_factory=dict)

    def rules(self, task: str) -> TaskRules:
        return self.tasks.get(task) or TaskRules(**self.model_dump(include=set(PackRules.model_fields)))

    def link(self, task: str, item: str) -> str | None:
        """The item in the team's viewer."""
        url = self.rules(task).item_url
        return url and url.replace("{task}", quote(task, safe="")).replace("{item}", quote(item, safe=""))

    @field_validator("tasks")
    @classmethod
    def _inherit(cls, tasks: dict[str, TaskRules], others: ValidationInfo) -> dict[str, TaskRules]:
        """Fills each task's table from the shared rules, so that the stored settings say what applied."""
        shared = {name: value for name, value in others.data.items() if name in PackRules.model_fields}
        return {task: TaskRules(**shared | own.model_dump(exclude_unset=True)) for task, own in tasks.items()}
