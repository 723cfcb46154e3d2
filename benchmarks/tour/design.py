"""What sets one simulated study apart from another."""

from dataclasses import dataclass

PREVALENCE = {
    "nominal": (0.6, 0.3, 0.1),
    "ordinal": (0.3, 0.3, 0.2, 0.1, 0.1),
    "multilabel": (0.5, 0.2, 0.2, 0.1),
    "continuous": (),
    "mask": (),
}
TASK, EXPERT, PASSWORD = "t0", "e1", "a few unrelated words"


@dataclass(frozen=True)
class Design:
    labels: int
    scale: str
    raters: int
    database: str
    tasks: int = 1  # which share the labels
    readers: int = 1  # researchers who read each item
    history: int = 0  # further imports, and as many closed alerts
    clients: int = 0  # that post labels during cycles
    drawings: int = 0  # distinct masks, which the labels share; 0 gives each its own
    cycles: int = 1  # 0 leaves out the cycle, and every step between the import and the backup
    per_file: int = 1_000_000  # labels in each imported file

    @classmethod
    def named(cls, labels: int, name: str) -> Design:
        """From a name such as `nominal,5,sqlite` or `nominal,50,postgresql,tasks=4`."""
        scale, raters, database, *others = name.split(",")
        if scale not in PREVALENCE or database not in ("sqlite", "postgresql"):
            raise SystemExit(f"{name} names an unknown scale or database.")
        options = {key: int(float(number)) for key, number in (other.split("=") for other in others)}
        return cls(labels, scale, int(raters), database, **options)

    @property
    def careless(self) -> str:
        """The researcher whose errors multiply."""
        return f"r{3:0{max(len(str(self.raters)), 2)}}"

    @property
    def answers(self) -> list[str]:
        if self.scale == "multilabel":
            return ["none", "a", "b", "a|c"]
        return list("abcde"[: len(PREVALENCE[self.scale])])
