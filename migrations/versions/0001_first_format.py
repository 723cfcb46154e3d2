"""The first format."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_REFUSAL = "History is append-only: record a correction or void the import instead"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION '{_REFUSAL}'; END $$"
        )
    op.create_table(
        "accounts",
        _text("key"),
        _text("name"),
        _text("role"),
        _text("password_hash", nullable=True),
        _whole("must_change"),
        sa.PrimaryKeyConstraint("key", name="pk_accounts"),
    )
    op.create_table(
        "api_tokens",
        _text("digest"),
        _text("name"),
        _text("scopes"),
        _whole("created_at"),
        _whole("revoked_at", nullable=True),
        sa.PrimaryKeyConstraint("digest", name="pk_api_tokens"),
    )
    op.create_table(
        "audit_trail",
        _whole("id"),
        _whole("recorded_at"),
        _text("actor"),
        _text("action"),
        _text("reason"),
        _text("covers"),
        _text("hash"),
        sa.PrimaryKeyConstraint("id", name="pk_audit_trail"),
    )
    _refuse_changes("audit_trail")
    op.create_table(
        "computed_tasks",
        _text("task"),
        _text("fingerprint"),
        _text("results"),
        _text("failure", nullable=True),
        sa.PrimaryKeyConstraint("task", name="pk_computed_tasks"),
    )
    op.create_table(
        "cycles",
        _whole("id"),
        _whole("started_at"),
        _whole("finished_at", nullable=True),
        _whole("recomputed"),
        _whole("raised"),
        _text("failures"),
        _text("troubles"),
        sa.PrimaryKeyConstraint("id", name="pk_cycles"),
    )
    op.create_table(
        "labels",
        _whole("task"),
        _whole("labelled_at"),
        _whole("id"),
        _whole("entry_id"),
        _whole("item"),
        _whole("rater"),
        _whole("answer", server_default="0"),
        sa.Column("number", sa.Double),
        _whole("tier", server_default="0"),
        _whole("subject", server_default="0"),
        _whole("condition", server_default="0"),
        sa.Column("probability", sa.Double),
        _whole("purpose", server_default="0"),
        _whole("reading", server_default="0"),
        _whole("repeats", server_default="0"),
        sa.PrimaryKeyConstraint("task", "labelled_at", "id", name="pk_labels"),
        sqlite_with_rowid=False,
    )
    _refuse_changes("labels")
    op.create_table(
        "mask_checks",
        _whole("location"),
        _text("stamp"),
        _text("trouble"),
        sa.PrimaryKeyConstraint("location", name="pk_mask_checks"),
        sa.Index("ix_mask_checks_trouble", "trouble"),
    )
    op.create_table(
        "mask_check_turns",
        _text("task"),
        _whole("last_item"),
        sa.PrimaryKeyConstraint("task", name="pk_mask_check_turns"),
    )
    op.create_table(
        "mask_copies",
        _whole("id"),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_mask_copies"),
    )
    op.create_table(
        "pack_progress",
        _whole("pack_id"),
        _text("fingerprint"),
        _text("answered"),
        sa.PrimaryKeyConstraint("pack_id", name="pk_pack_progress"),
    )
    op.create_table(
        "rater_details",
        _text("name"),
        _text("rater"),
        _text("task"),
        _text("detail"),
        sa.PrimaryKeyConstraint("name", "rater", name="pk_rater_details"),
    )
    op.create_table(
        "sign_in_attempts",
        _whole("id"),
        _text("account"),
        _text("address"),
        _whole("made_at"),
        sa.PrimaryKeyConstraint("id", name="pk_sign_in_attempts"),
    )
    op.create_table(
        "sign_ins",
        _text("digest"),
        _text("account"),
        _whole("started_at"),
        _whole("seen_at"),
        sa.PrimaryKeyConstraint("digest", name="pk_sign_ins"),
    )
    op.create_table(
        "task_changes",
        _text("task"),
        _whole("entry_id"),
        sa.PrimaryKeyConstraint("task", name="pk_task_changes"),
    )
    op.create_table(
        "terms",
        _whole("id"),
        _whole("entry_id"),
        _text("text"),
        sa.PrimaryKeyConstraint("id", name="pk_terms"),
    )
    _refuse_changes("terms")
    op.create_table("web_secrets", _text("secret"), sa.PrimaryKeyConstraint("secret", name="pk_web_secrets"))
    _create_audited("account_changes", _text("name"), _text("access"))
    _create_audited("alerts", _text("task"), _text("kind"), _text("rater", nullable=True), _text("finding"))
    _create_audited(
        "chained_cycles",
        _whole("started_at"),
        _whole("finished_at", nullable=True),
        _whole("raised"),
        _text("failed"),
    )
    _create_audited(
        "corrections",
        _whole("task"),
        _whole("label_id"),
        _whole("answer"),
        sa.Column("number", sa.Double),
        sa.Index("ix_corrections_task", "task"),
    )
    _create_audited("draws", _whole("tier"), _text("design"), _whole("seed"), _text("readers"))
    _create_audited(
        "gold_marks",
        _whole("task"),
        _whole("label_id"),
        _whole("gold"),
        sa.Index("ix_gold_marks_task", "task"),
    )
    _create_audited(
        "imports",
        _text("name"),
        _text("sha256"),
        _text("source", nullable=True),
        _whole("rows"),
        _whole("stored"),
        _whole("known"),
        _whole("without_answer"),
        _whole("last_label"),
    )
    _create_audited(
        "issued_reports", _text("folder"), _text("manifest"), _text("scope"), _text("figures"), _text("salt")
    )
    _create_audited(
        "mask_contents",
        _whole("mask"),
        _text("digest"),
        _text("contents"),
        sa.Index("ix_mask_contents_mask", "mask"),
    )
    _create_audited(
        "mask_locations",
        _whole("task"),
        _whole("item"),
        _whole("rater"),
        _whole("answer"),
        _whole("mask"),
        _text("path"),
        _text("structure"),
        _text("sha256"),
        sa.Index("ix_mask_locations_task_item", "task", "item"),
    )
    _create_audited(
        "mask_scores",
        _whole("scoring"),
        _whole("mask"),
        _whole("panel"),
        _whole("dimensions"),
        _whole("physical"),
        sa.Column("size", sa.Double),
        sa.Column("reference_size", sa.Double),
        sa.Column("dice", sa.Double),
        sa.Column("hd95", sa.Double),
        sa.Column("mean_distance", sa.Double),
        sa.Column("surface_dice", sa.Double),
        _text("problem"),
        sa.Index("ix_mask_scores_scoring", "scoring"),
    )
    _create_audited(
        "messages",
        _text("audience"),
        _text("rater", nullable=True),
        _whole("pack_id", nullable=True),
        _text("topics"),
        _text("title"),
        _text("body"),
    )
    _create_audited("packs", _text("task"), _text("rater"), _text("content"))
    _create_audited("pseudonym_keys", _text("secret"))
    _create_audited("qualifications", _text("task"), _text("rater"), _whole("qualified_at"))
    _create_audited("rebaselines", _text("task"), _text("rater", nullable=True), _whole("starts_at"))
    _create_audited("settings_versions", _text("settings"))
    _create_audited("trigger_restorations", _text("tables"))
    _create_audited("used_columns", _whole("task"), _text("name"), sa.Index("ix_used_columns_task", "task"))
    _create_audited(
        "alert_steps",
        _whole("alert_id"),
        _text("step"),
        _text("note"),
        sa.ForeignKeyConstraint(["alert_id"], ["alerts.id"], name="fk_alert_steps_alert_id"),
    )
    _create_audited(
        "deliveries",
        _whole("message_id"),
        _text("destination"),
        _text("setting"),
        sa.ForeignKeyConstraint(["message_id"], ["messages.id"], name="fk_deliveries_message_id"),
        sa.Index("ix_deliveries_message_id", "message_id"),
    )
    _create_audited(
        "draw_frames",
        _whole("draw_id"),
        _text("task"),
        _text("changes"),
        sa.ForeignKeyConstraint(["draw_id"], ["draws.id"], name="fk_draw_frames_draw_id"),
        sa.Index("ix_draw_frames_task", "task"),
    )
    _create_audited(
        "draw_picks",
        _whole("draw_id"),
        _whole("task"),
        _whole("item"),
        _whole("reader"),
        _whole("reread"),
        _whole("blind"),
        sa.ForeignKeyConstraint(["draw_id"], ["draws.id"], name="fk_draw_picks_draw_id"),
        sa.Index("ix_draw_picks_draw_id", "draw_id"),
        sa.Index("ix_draw_picks_task", "task"),
    )
    _create_audited(
        "draw_strata",
        _whole("draw_id"),
        _text("task"),
        _text("rater"),
        _text("category"),
        _text("contrast"),
        sa.Column("chart_level", sa.Double),
        _whole("new_items"),
        _whole("new_drawn"),
        sa.Column("new_probability", sa.Double),
        _whole("earlier_items"),
        _whole("earlier_drawn"),
        sa.Column("earlier_probability", sa.Double),
        sa.ForeignKeyConstraint(["draw_id"], ["draws.id"], name="fk_draw_strata_draw_id"),
        sa.Index("ix_draw_strata_draw_id", "draw_id"),
        sa.Index("ix_draw_strata_task", "task"),
    )
    _create_audited(
        "holdings",
        _whole("import_id"),
        _whole("task"),
        _whole("first_label"),
        _whole("last_label"),
        sa.ForeignKeyConstraint(["import_id"], ["imports.id"], name="fk_holdings_import_id"),
        sa.Index("ix_holdings_task", "task"),
    )
    op.create_table(
        "outbox",
        _whole("message_id"),
        sa.PrimaryKeyConstraint("message_id", name="pk_outbox"),
        sa.ForeignKeyConstraint(["message_id"], ["messages.id"], name="fk_outbox_message_id"),
    )
    _create_audited(
        "pack_alerts",
        _whole("pack_id"),
        _whole("alert_id"),
        sa.ForeignKeyConstraint(["alert_id"], ["alerts.id"], name="fk_pack_alerts_alert_id"),
        sa.ForeignKeyConstraint(["pack_id"], ["packs.id"], name="fk_pack_alerts_pack_id"),
    )
    _create_audited(
        "pack_items",
        _whole("pack_id"),
        _whole("item"),
        _text("gold", nullable=True),
        sa.ForeignKeyConstraint(["pack_id"], ["packs.id"], name="fk_pack_items_pack_id"),
        sa.Index("ix_pack_items_pack_id", "pack_id"),
    )
    _create_audited(
        "pack_steps",
        _whole("pack_id"),
        _text("step"),
        _text("score", nullable=True),
        sa.ForeignKeyConstraint(["pack_id"], ["packs.id"], name="fk_pack_steps_pack_id"),
    )
    op.create_table(
        "retries",
        _whole("message_id"),
        _text("destination"),
        _text("setting"),
        _whole("failures"),
        _whole("due_at"),
        _text("error"),
        sa.PrimaryKeyConstraint("message_id", "destination", name="pk_retries"),
        sa.ForeignKeyConstraint(["message_id"], ["messages.id"], name="fk_retries_message_id"),
    )
    _create_audited(
        "voids",
        _whole("import_id"),
        _whole("withdrawn"),
        _whole("misread"),
        sa.ForeignKeyConstraint(["import_id"], ["imports.id"], name="fk_voids_import_id"),
        sa.UniqueConstraint("import_id", name="uq_voids_import_id"),
    )


def _whole(name: str, *, nullable: bool = False, **options: Any) -> sa.Column[int]:
    kind = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    return sa.Column(name, kind, nullable=nullable, autoincrement=False, **options)


def _text(name: str, *, nullable: bool = False) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=nullable)


def _create_audited(table: str, *parts: Any) -> None:
    entry = sa.ForeignKeyConstraint(
        ["entry_id"], ["audit_trail.id"], name=f"fk_{table}_entry_id", deferrable=True, initially="DEFERRED"
    )
    op.create_table(
        table,
        _whole("id"),
        _whole("entry_id"),
        *parts,
        sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
        entry,
    )
    _refuse_changes(table)


def _refuse_changes(table: str) -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            f"CREATE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
        )
        return
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} "
            f"BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"
        )
