"""Works a report out from the audited tables as they stood at one entry of the trail, a task at a time."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from qcmonitor.arrays import Bools
from qcmonitor.audit import actions
from qcmonitor.audit.cycle_gaps import cycle_gaps, load_cycles
from qcmonitor.audit.digital_pathology import validation
from qcmonitor.audit.dossier import Dossier, Episode, LabelCounts, Part
from qcmonitor.audit.figures import Excerpt, flow, pooled_figures, rater_figures
from qcmonitor.audit.label_sheets import LabelSheets, on_same_items
from qcmonitor.audit.pictures import main_comparisons, tier_picture
from qcmonitor.audit.pseudonyms import Pseudonyms
from qcmonitor.audit.restatement import Figure, Published, earlier_report, figures_of, restatement
from qcmonitor.audit.scope import Period, Scope
from qcmonitor.audit.settings_history import Version, changes
from qcmonitor.config import Settings
from qcmonitor.config.settings import name_key
from qcmonitor.errors import UserError
from qcmonitor.monitor.alerts import Alert, load_alerts, match
from qcmonitor.monitor.analysis import Analysis
from qcmonitor.monitor.answers.listing import Ledger
from qcmonitor.monitor.assessment import analyse_task, assess
from qcmonitor.monitor.detail import rater_detail
from qcmonitor.monitor.results import CHARTED_KINDS, RaterResult, TaskResult
from qcmonitor.monitor.snapshot import bring_up_to_date
from qcmonitor.monitor.workflow import DrawProgress
from qcmonitor.retraining.packs import load_packs
from qcmonitor.retraining.roster import load_roster
from qcmonitor.roles import Purpose, Tier
from qcmonitor.store.auditing import first_deliveries
from qcmonitor.store.labels import TaskLabels, load_labels, stored_tasks
from qcmonitor.store.terms import texts_of
from qcmonitor.times import DAY, microseconds, moment

MOST_PLOTTED_ALERTS = 30


class Gathering:
    """`gather` fills `dossier` under real names, and writes the largest tables under pseudonyms."""

    def __init__(
        self,
        connection: Connection,
        scope: Scope,
        versions: Sequence[Version],
        pseudonyms: Pseudonyms,
        folder: Path,
    ) -> None:
        """`versions` end with the one in force."""
        self._connection, self._scope = connection, scope
        self._versions, self._settings = versions, versions[-1].settings
        self._alerts = load_alerts(connection, up_to=scope.up_to)
        self._earlier = earlier_report(connection, scope)
        self._restated: list[Figure] = []
        self._causes: Counter[str] = Counter()
        self._working: list[RaterResult] = []
        self._plots = 0  # of alerts, so far
        self.published = Published()
        self._sheets = LabelSheets(folder, pseudonyms)
        told = {topic: moment(at) for topic, at in first_deliveries(connection, up_to=scope.up_to).items()}
        self.dossier = Dossier(
            scope=scope,
            settings=self._settings,
            plan_recorded_at=versions[0].at,
            changes=changes(versions, pseudonyms),
            episodes=[
                Episode(alert=alert, told_at=told.get(f"alert:{alert.id}"))
                for alert in self._alerts
                if scope.period.meets(alert.onset_at or alert.signalled_at, alert.ended_at)
            ],
        )

    def gather(self, progress: Callable[[str], None]) -> None:
        connection, scope, dossier = self._connection, self._scope, self.dossier
        dossier.imports, dossier.voids = actions.load_imports(connection, scope.up_to)
        for task in dict.fromkeys([*self._settings.tasks, *stored_tasks(connection)]):
            progress(f"Working out {task}")
            if task in self._settings.tasks:
                self._figures(task)
            elif len((stored := load_labels(connection, task, up_to=scope.up_to)).rows):
                dossier.failures[task] = "It has labels, but was not in the monitoring plan."
                self._labels(task, stored)
        dossier.validations = [one for one in dossier.validations if one.task not in dossier.failures]
        dossier.draws.sort(key=lambda drawn: drawn.draw)
        dossier.amendments.sort(key=lambda amendment: amendment.entry)
        dossier.rebaselines = actions.load_rebaselines(connection, scope.up_to)
        packs = load_packs(connection, up_to=scope.up_to)
        dossier.training = [actions.training(pack) for pack in packs]
        dossier.roster = load_roster(connection, self._settings, packs, self._working, up_to=scope.up_to)
        dossier.restorations = actions.load_restorations(connection, scope.up_to)
        cycles = load_cycles(connection, scope)
        dossier.cycles = [cycle for cycle in cycles if scope.period.meets(cycle.started_at, cycle.started_at)]
        dossier.cycle_gaps = cycle_gaps(cycles, dossier.imports, scope, self._settings.audit.longest_gap)
        if self._earlier:
            since = self._earlier.scope.up_to
            self._causes["voided import"] = sum(void.entry > since for void in dossier.voids)
            self._causes["new version"] = sum(version.entry_id > since for version in self._versions[1:])
            dossier.restatement = restatement(self._earlier, self._restated, dict(self._causes))

    def _figures(self, task: str) -> None:
        """A task's parts are analysed one after another, and its labels are let go before the first."""
        connection, scope = self._connection, self._scope
        try:
            self._labels(task, stored := load_labels(connection, task, up_to=scope.up_to))
            analyses = analyse_task(connection, self._settings, task, up_to=scope.up_to, stored=stored)
            del stored
            first = next(analyses)
        except UserError as error:
            self.dossier.failures[task] = str(error)
            return
        self.dossier.label_counts[-1].flow = flow(Excerpt.of(first, scope.period))
        draws = self._part(first).workflow.draws
        del first
        for analysis in analyses:
            self._part(analysis)
        self._draws(task, draws)

    def _labels(self, task: str, stored: TaskLabels) -> None:
        connection, scope, settings, dossier = self._connection, self._scope, self._settings, self.dossier
        ledger = Ledger(connection, settings, task, stored)
        in_period = scope.period.holds(ledger.rows.labelled_at)
        self._sheets.add_labels(ledger, in_period)
        amended = actions.load_amendments(connection, task, stored.rows, scope.up_to)
        dossier.amendments += [one for one in amended if scope.period.meets(one.labelled_at, one.labelled_at)]
        if self._earlier and (period := self._earlier.task_period(task, settings)):
            self._count_causes(self._earlier.scope.up_to, ledger, period, amended)
        dossier.label_counts.append(_count_labels(ledger, in_period, settings))
        if task in settings.tasks and (checked := validation(ledger, in_period, settings)):
            dossier.validations.append(checked)

    def _draws(self, task: str, draws: Sequence[DrawProgress]) -> None:
        """A draw made after a period can still be of its items, so only those due before it are left out."""
        start, patience = self._scope.period.start, self._settings.sampling.read_within
        wanted = [one for one in draws if start is None or one.drawn_at + patience >= start]
        for drawn, items in actions.repeated_draws(self._connection, task, wanted, self._scope):
            self.dossier.draws.append(drawn)
            self._sheets.add_drawn(items)

    def _count_causes(
        self, since: int, ledger: Ledger, covered: Period, amended: Sequence[actions.Amendment]
    ) -> None:
        """What was recorded after an entry that bears on the labels that the earlier report covered."""
        rows = ledger.rows
        late = ledger.tier[
            (rows.entry_id > since) & on_same_items(rows.item, covered.holds(rows.labelled_at))
        ]
        gold = int((late == Tier.EXPERT).sum())
        self._causes.update({"late expert label": gold, "other late label": len(late) - gold})
        self._causes.update(one.action for one in amended if one.entry > since)

    def _part(self, analysis: Analysis) -> TaskResult:
        """Returns its result over the whole trial."""
        period, monitoring = self._scope.period, self._settings.monitoring
        whole = assess(analysis, self._alerts)
        excerpt = Excerpt.of(analysis, period)
        pooled, raters = pooled_figures(excerpt), rater_figures(excerpt, whole.raters)
        self._working += whole.raters
        self._sheets.add_pairs(excerpt)
        self._publish(analysis, whole, figures_of(whole.name, pooled, raters))

        episodes = [episode for episode in self.dossier.episodes if episode.alert.task == whole.name]
        self._follow(episodes, analysis, whole)
        _, new = match(whole.findings, [alert for alert in self._alerts if alert.task == whole.name])
        unraised = [one for one in new if period.meets(one.onset_at or one.signalled_at, None)]
        standing = [episode.alert for episode in episodes if episode.alert.is_open]
        standing += [
            Alert(**dict(f), id=0, state="open", raised_at=f.signalled_at, steps=[]) for f in unraised
        ]
        result = whole.model_copy(update={"raters": raters, "findings": [], "recoveries": []})
        # The report is about labels that were made, so a feed that has since ended changes no state.
        bring_up_to_date(result, standing, monitoring, whole.last_received_at or self._scope.as_of)
        main = main_comparisons(pooled, monitoring.enough_pairs)
        pictures = [picture for one in main if (picture := tier_picture(excerpt, one))]
        self.dossier.parts.append(
            Part(result=result, pooled=pooled, main=main, pictures=pictures, unraised=unraised)
        )
        return whole

    def _publish(self, analysis: Analysis, whole: TaskResult, figures: list[Figure]) -> None:
        """Keeps these figures for the next report, and works out the last one's again."""
        times = np.r_[analysis.reads.time, analysis.question.rereads.time]
        covered = self._scope.period.holds(times)
        self.published.figures += figures
        if covered.any():
            self.published.last_label_at[whole.name] = moment(times[covered].max())
        if self._earlier and (before := self._earlier.period(whole.name)):
            if not np.array_equal(before.holds(times), covered):
                excerpt = Excerpt.of(analysis, before)
                figures = figures_of(
                    whole.name, pooled_figures(excerpt), rater_figures(excerpt, whole.raters)
                )
            self._restated += figures

    def _follow(self, episodes: Sequence[Episode], analysis: Analysis, whole: TaskResult) -> None:
        """Gives each alert on a change its affected labels, its recovery and, for the first few, its plot."""
        reads, settings = analysis.reads, self._settings
        code_of = {name_key(name): code for code, name in enumerate(analysis.question.raters)}
        results = dict(zip(analysis.scored, whole.raters, strict=True))
        recoveries = {found.alert_id: found for found in whole.recoveries}
        for episode in episodes:
            if (alert := episode.alert).kind not in CHARTED_KINDS:
                continue
            named = {code_of.get(name_key(settings.person(name))) for name in alert.concerns}
            codes = sorted(code for code in named if code is not None and code in results)
            rows = [analysis.reads_of[c] for c in codes] if named else [reads.tier == Tier.RESEARCHER]
            stretch = Period(start=alert.onset_at, end=alert.covers_until)
            episode.affected = sum(int(stretch.holds(reads.time[own]).sum()) for own in rows)
            episode.recovery = recoveries.get(alert.id)
            if self._plots < MOST_PLOTTED_ALERTS and codes and alert.reference in results[codes[0]].against:
                quoted = results[codes[0]].model_copy(update={"judged_against": alert.reference})
                detail = rater_detail(analysis, codes[0], quoted, partial(texts_of, self._connection))
                episode.course = detail.comparisons[0]
                self._plots += 1


def _count_labels(ledger: Ledger, in_period: Bools, settings: Settings) -> LabelCounts:
    rows = ledger.rows
    live = in_period & rows.live
    times = rows.labelled_at[live]
    delay = ledger.recorded_at(rows.entry_id[live]) - times
    return LabelCounts(
        task=ledger.task,
        stored=int(in_period.sum()),
        voided=int(in_period.sum()) - len(times),
        set_aside=int(np.isin(rows.purpose[live], [Purpose.TRAINING, Purpose.ADJUDICATION]).sum()),
        late=int((delay > microseconds(settings.monitoring.stale_after)).sum()),
        median_delay_days=np.median(delay) / DAY if len(times) else None,
        first_label_at=times[0] if len(times) else None,
        last_label_at=times[-1] if len(times) else None,
    )
