"""The web page for an auditor."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from events.audit.alerts import DeliveryRecord, Filter, Story
from events.audit.coverage import MEANINGS, Coverage, Kind, Strip
from events.audit.history import History, Period
from events.audit.incidents import find_incidents
from events.audit.words import WAITS
from events.model.incident import Incident
from events.model.text import counted
from events.model.times import DAY, HOUR, MINUTE, local, show_duration, show_time
from events.rules.zones import display_zone
from events.store.chain import GENESIS
from heartbeat import VERSION
from heartbeat.reports.incidents import incidents_table
from heartbeat.reports.page import figures, page, table, text

GAPS_SHOWN = 500
_STEPS = (MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR)
_DAY_STEPS = (1, 2, 4, 7, 14, 28, 56, 112, 364, 3640)
_TICKS = 8
_ONLY_PRINTED = '<span class="bad">Only printed</span>'


class Report:
    def __init__(
        self, log: History, period: Period, wanted: Filter, stories: list[Story], now: float
    ) -> None:
        self._log, self._wanted, self._stories, self._now = log, wanted, stories, now
        first = log.following(0)
        since = max(period.since, first.at // 1 if first else now)
        self._period = Period(since, max(min(period.until, now), since + 1))
        state = log.latest
        watch = state.tasks.get(wanted.task or "") or state.gone.get(wanted.task or "")
        system = wanted.connection or (watch.connection if watch else None)
        self._zone = display_zone(state, system)
        strips = Coverage(log, self._period).strips
        self._strips = {id: strip for id, strip in strips.items() if system in (None, id)}
        self._incidents = [
            chronicle.json(state)
            for chronicle in find_incidents(log, period)
            if _is_wanted(chronicle.incident, wanted)
        ]

    def html(self) -> str:
        reader, (since, until) = self._log.reader, self._period
        head = (reader.hash_at(reader.last) or GENESIS).hex()
        filters = ", ".join(f"{k} {v}" for k, v in vars(self._wanted).items() if v)
        length = show_duration(until - since)
        body = f"""<p class="soft">{self._time(since)} to {self._time(until)} ({length})
{text(f". Alerts are filtered by {filters}." if filters else "")}</p>
{self._figures()}
<h2>When each system was watched</h2>{self._coverage()}
<h2>When it was not</h2>{self._gaps()}
<h2>Incidents</h2>{incidents_table(self._incidents, self._when, "There were none.")}
<h2>Alerts and their deliveries</h2>{self._alerts()}
<footer><p>Made at {self._time(self._now)} by Heartbeat {VERSION}, from the {reader.last:,} events
of log {text(self._log.latest.log_id)}. To check that they are unchanged:</p>
<code>heartbeat verify --head {head}</code></footer>"""
        return page("Heartbeat audit report", body)

    def _time(self, at: float, *, seconds: bool = False) -> str:
        return show_time(at, self._zone, seconds=seconds)

    def _when(self, iso: str) -> str:
        return self._time(datetime.fromisoformat(iso).timestamp(), seconds=True)

    def _place(self, at: float) -> float:
        since, until = self._period
        return round(100 * (at - since) / (until - since), 3)

    def _figures(self) -> str:
        strips = self._strips.values()
        return figures(
            (len(strips), "system(s)", False),
            (sum(strip.checks for strip in strips), "check(s) made", False),
            (sum(strip.failures for strip in strips), "check(s) failed", True),
            (len(self._incidents), "incident(s)", False),
            (len(self._stories), "alert(s)", False),
            (sum(not s.is_delivered for s in self._stories), "alert(s) not delivered", True),
        )

    def _ticks(self) -> Iterator[tuple[float, str]]:
        since, until = self._period
        steps = (*_STEPS, *(days * DAY for days in _DAY_STEPS))
        step = next((s for s in steps if (until - since) / s <= _TICKS), until - since)
        tick = local(since, self._zone).replace(hour=0, minute=0, second=0, microsecond=0)
        while (at := tick.timestamp()) < until - (until - since) / 14:  # room for its label
            if at >= since:
                yield at, f"{tick:%H:%M}" if tick.hour or tick.minute else f"{tick.day} {tick:%b}"
            tick += timedelta(seconds=step)

    def _coverage(self) -> str:
        if not self._strips:
            return "<p>No system was configured.</p>"
        legend = "".join(f'<span><i class="key {k}"></i>{v}</span>' for k, v in MEANINGS.items())
        axis = "".join(
            f'<span style="left:{self._place(at)}%">{t}</span>' for at, t in self._ticks()
        )
        totals = "".join(f'<th class="number">{h}</th>' for h in ("Checked", "Blind", "Silenced"))
        return (
            f'<div class="legend">{legend}<span><i class="key mark"></i>alert</span></div>'
            + table(
                f'<th class="fit">System</th><th><div class="axis">{axis}</div></th>{totals}',
                (self._strip(id, strip) for id, strip in self._strips.items()),
            )
            + "<p><small>Checked is a share of the time in which checks were due, silences aside."
            " Blind is the time in which the system could not be checked or the service was down."
            " Not due means outside active hours, or with no task.</small></p>"
        )

    def _strip(self, id: str, strip: Strip) -> str:
        bars = "".join(
            f'<i class="{s.kind}" style="left:{self._place(s.start)}%;'
            f'right:{100 - self._place(s.end):.3f}%" title="{self._time(s.start)}, for'
            f' {show_duration(s.end - s.start)}: {MEANINGS[s.kind]}. {text(s.cause)}"></i>'
            for s in strip.stretches
        )
        alerts = (story.alert for story in self._stories if story.alert.connection == id)
        places = sorted({round(self._place(a.at), 1) for a in alerts if self._period.holds(a.at)})
        marks = "".join(f'<i style="left:{place}%"></i>' for place in places)
        seconds = strip.seconds()
        due = sum(seconds.values()) - seconds["resting"] - seconds["silenced"]
        blind, silenced = seconds["blind"] + seconds["down"], seconds["silenced"]
        # Rounded down, so that 100% is never said of a time with a gap in it.
        share = (
            f"{1000 * (seconds['checked'] + seconds['partly']) // due / 10:.1f}%" if due else "-"
        )
        return (
            f'<td class="fit"><b>{text(id.upper())}</b></td>'
            f'<td><div class="marks">{marks}</div><div class="strip">{bars}</div></td>'
            f'<td class="number">{share}</td>'
            f'<td class="number bad">{show_duration(blind) if blind else ""}</td>'
            f'<td class="number">{show_duration(silenced) if silenced else ""}</td>'
        )

    def _gaps(self) -> str:
        """What befell several systems within the same minutes is one row."""
        gaps: dict[tuple[int, int, Kind, str], tuple[float, float, list[str]]] = {}
        for id, strip in self._strips.items():
            for s in strip.stretches:
                if s.kind not in ("checked", "resting"):
                    alike = (round(s.start / MINUTE), round(s.end / MINUTE), s.kind, s.cause)
                    gaps.setdefault(alike, (s.start, s.end, []))[2].append(id.upper())
        if not gaps:
            return "<p>Every check that was due was made.</p>"
        longest = sorted(gaps, key=lambda key: key[0] - key[1])[:GAPS_SHOWN]
        rows = []
        for key in sorted(longest):
            start, end, systems = gaps[key]
            names = "All" if len(systems) == len(self._strips) > 1 else ", ".join(systems)
            rows.append(
                f'<td class="fit">{self._time(start)}</td>'
                f'<td class="number">{show_duration(end - start)}</td><td>{text(names)}</td>'
                f'<td class="fit"><i class="key {key[2]}"></i>{MEANINGS[key[2]]}</td>'
                f'<td class="text">{text(key[3])}</td>'
            )
        cut = f"<p>The longest {GAPS_SHOWN} of {len(gaps):,}.</p>" if len(gaps) > GAPS_SHOWN else ""
        headings = (
            '<th>From</th><th class="number">For</th><th>System</th><th>State</th><th>Cause</th>'
        )
        return cut + table(headings, rows)

    def _alerts(self) -> str:
        if not self._stories:
            return "<p>There were none.</p>"
        headings = "".join(
            f"<th>{h}</th>" for h in ("Raised", "System", "Kind", "Alert", "Deliveries")
        )
        return table(headings, map(self._alert, self._stories))

    def _alert(self, story: Story) -> str:
        alert = story.alert
        deliveries = "".join(self._delivery(story, delivery) for delivery in story.to_channels)
        task = f"task {alert.task}, " if alert.task else ""
        return (
            f'<td class="fit">{self._time(alert.at, seconds=True)}</td>'
            f'<td class="fit">{text((alert.connection or "").upper())}</td>'
            f'<td class="fit">{alert.kind}<small>{alert.priority}</small></td>'
            f'<td class="text"><details><summary>{text(alert.title)}'
            f"<small>{text(f'{task}alert {alert.id}')}</small></summary>"
            f"<pre>{text(alert.body)}</pre></details></td>"
            f'<td class="deliveries text">{deliveries or _ONLY_PRINTED}</td>'
        )

    def _delivery(self, story: Story, delivery: DeliveryRecord) -> str:
        line, attempts = f"{delivery.channel}: {delivery.outcome}", delivery.attempts
        if delivery.rerouted:
            line += f" to {', '.join(delivery.rerouted.to) or 'no other channel'}"
        elif delivery.hold:
            line = f"{delivery.channel}: waits until {self._time(delivery.hold.until)}"
        elif delivery.outcome != "pending":
            took = attempts[-1].at - story.alert.at
            line += f" after {show_duration(took)}" if took >= 1 else " at once"
        bad = [attempt for attempt in attempts if attempt.outcome != "delivered"]
        note = f"{counted(len(attempts), 'attempt(s)')}. {bad[-1].detail}" if bad else ""
        if delivery.waited_for and not bad:
            note = f"It waited for {WAITS[delivery.waited_for]}."
        style = "" if delivery.outcome == "delivered" or delivery.hold else ' class="bad"'
        return f"<div{style}>{text(line)}<small>{text(note)}</small></div>"


def _is_wanted(incident: Incident, wanted: Filter) -> bool:
    if (
        wanted.text
        and wanted.text.casefold() not in f"{incident.title} {incident.detail}".casefold()
    ):
        return False
    return wanted.task in (None, incident.task) and wanted.connection in (None, incident.connection)
