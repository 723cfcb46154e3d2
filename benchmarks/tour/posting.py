"""New labels, as programs send them."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from tour.design import TASK, Design
from tour.processes import StepError
from tour.timing import Timer

POSTS, BATCH = 10, 25  # of each client


def new_labels(folder: Path, design: Design, like: dict, count: int) -> list[dict]:
    value = str(folder / like["value"]) if design.scale == "mask" else like["value"]
    label = {"task": TASK, "rater": "poster", "value": value, "labelled_at": datetime.now(UTC).isoformat()}
    return [label | {"item": f"new-{secrets.token_hex(8)}"} for _ in range(count)]


def webhook(design: Design, like: dict) -> dict:
    """Label Studio's event for a new annotation."""
    if design.scale == "mask":
        box = {"x": 20, "y": 20, "width": 50, "height": 50}
        result = {"type": "rectangle", "value": box, "original_width": 96, "original_height": 96}
    elif design.answers:
        result = {"type": "choices", "value": {"choices": ["a"]}}
    else:
        result = {"type": "number", "value": {"number": like["value"]}}
    made = {"id": 1, "completed_by": 1, "created_at": datetime.now(UTC).isoformat()}
    annotation = made | {"result": [result | {"from_name": TASK}]}
    return {"action": "ANNOTATION_CREATED", "task": {"id": 1}, "annotation": annotation}


def post_during_cycles(timer: Timer, design: Design, like: dict, post) -> None:
    """Fails unless each label is stored once. `post` sends some, and returns the answer."""

    def stored() -> int:
        return sum(one["stored"] for one in json.loads(timer.untimed("imports --json")))

    def client(_) -> int:
        batches = (new_labels(timer.folder, design, like, BATCH) for _ in range(POSTS))
        return sum(post(json=batch).json()["stored"] for batch in batches)

    before = stored()
    with ThreadPoolExecutor(design.clients) as pool:
        clients = [pool.submit(client, number) for number in range(design.clients)]
        while not all(one.done() for one in clients):
            timer.untimed("run --no-report")
    counts = [design.clients * POSTS * BATCH, sum(one.result() for one in clients), stored() - before]
    if len(set(counts)) > 1:
        raise StepError(f"Labels were lost: {counts} were sent, confirmed and stored.")
    timer.untimed("verify")
