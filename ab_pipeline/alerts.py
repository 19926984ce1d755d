"""Alerts: what each destination has been told, and the messages that bring it up to date.

There is no queue. A destination that was down is told how things stand once it is back.
"""

import logging
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import apprise
import pandas as pd
from filelock import FileLock
from pydantic import TypeAdapter

from ab_pipeline.config.operations import Alerts
from ab_pipeline.config.project import Config
from ab_pipeline.config.secrets import expanded, without_passwords
from ab_pipeline.errors import UserError
from ab_pipeline.files import fingerprint, written_whole
from ab_pipeline.warehouse.versions import Output
from ab_pipeline.wording import counted, lift_span, number, percent, printable, without_backticks

MOST_MESSAGES = 20
"""In one run. The last of them then has a line for each further experiment."""
MOST_LINES = 100

Told = dict[str, dict[str, str]]
"""For each experiment, the state of each subject as a destination last heard it."""

_RUNS = ""
"""The key in `Told` for runs that fail. No experiment has this name."""
_TOLD = TypeAdapter(dict[str, Told])
_MARKUP = re.compile(r"<(?=\S)|@(?=\w)|\](?=\()")

# Apprise's warnings can quote parts of a URL, and Dagster would store them.
logging.getLogger("apprise").propagate = False


@dataclass(frozen=True)
class Fact:
    subject: str
    state: str
    headline: str
    detail: str
    is_wrong: bool = True


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    kind: apprise.NotifyType = apprise.NotifyType.WARNING


Send = Callable[[Message], None]


def report_changes(
    config: Config, tables: Mapping[str, pd.DataFrame], archived: Collection[str]
) -> list[str]:
    """Tells each destination what it has not heard of the published tables. Gives the problems."""
    facts: dict[str, list[Fact]] = {name: [] for name in tables["experiments"]["experiment"]}
    for name, fact in _facts(config, tables):
        facts.setdefault(name, []).append(fact)

    def update(told: Told, send: Send) -> None:
        if "results" not in told.get(_RUNS, {}):
            # A new destination hears only what is wrong.
            for name, own in facts.items():
                told[name] = {f.subject: f.state for f in own if not f.is_wrong or name in archived}
        # What has mended is forgotten at once, so that it is news if it comes back.
        before = {name: told.get(name, {}) for name in facts}
        told.clear()
        told[_RUNS] = {"results": "told"}
        news = {}
        for name, own in facts.items():
            old = before[name]
            told[name] = {f.subject: old[f.subject] for f in own if f.subject in old}
            if fresh := [f for f in own if old.get(f.subject, "keep_running") != f.state]:
                news[name] = fresh
        for names, message in _messages(config, news, before):
            send(message)
            for name in names:
                told[name] |= {fact.subject: fact.state for fact in news[name]}

    return _to_each(config.folder, config.alerts, update)


def report_failure(
    folder: Path, alerts: Alerts, what: str, error: Exception | None = None, run: str = ""
) -> list[str]:
    """Once, until a run succeeds or fails in another way. Gives the problems."""
    mistake = error if isinstance(error, UserError) else UserError("")
    lines = [what + f", at {mistake.key}" * (bool(mistake.key) and not mistake.is_shareable) + "."]
    if mistake.is_shareable:
        lines.append(str(mistake))
    elif error:
        lines.append(
            "The message can quote your data, so it is not sent. Dagster's UI shows it, and so"
            " does `ab-pipeline run`."
        )
    lines.append("The published results are still those of the last run that succeeded.")

    def update(told: Told, send: Send) -> None:
        failures = told.setdefault(_RUNS, {})
        # One cause, such as a database that is down, can fail several steps of a run.
        if lines[0] not in failures and not (run and run in failures.values()):
            send(Message("a run failed", _body(lines), apprise.NotifyType.FAILURE))
        failures[lines[0]] = run

    return _to_each(folder, alerts, update)


def check_destinations(config: Config, *, send: bool) -> Iterator[str]:
    """The problems of the URLs and, with `send`, of a test message to each."""
    message = Message("a test alert", "Alerts will arrive here.", apprise.NotifyType.INFO)
    for place, url in enumerate(config.alerts.to, 1):
        try:
            service = _service(url)
            if send:
                _send(service, config.folder, config.alerts, message)
        except UserError as problem:
            yield f"alerts.to, destination {place}: {problem}"


def _facts(config: Config, tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, Fact]]:
    for row in tables["decisions"].itertuples():
        verdict, is_wrong = row.verdict, row.verdict in ("invalid", "do_not_ship")
        headline = f"{row.variant} is {verdict}"
        subject = f"verdict {row.variant}"
        yield row.experiment, Fact(subject, verdict, headline, row.reason, is_wrong)
    invalid = set(tables["decisions"].query("verdict == 'invalid'")["experiment"])
    for row in tables["guardrail_results"].query("status == 'broken'").itertuples():
        detail = f"It is beyond its tolerance of {number(100 * row.tolerance)}%."
        if pd.notna(row.lift_ci_low + row.lift_ci_high):
            span = lift_span(row.lift_ci_low, row.lift_ci_high)
            detail += f" The lift is {percent(row.lift)} ({span})."
        if row.experiment in invalid:
            detail += " The experiment is invalid, so do not quote this."
        headline = f"{row.variant} broke the guardrail {row.metric}"
        yield row.experiment, Fact(headline, "broken", headline, detail)
    for row in tables["health"].query("not passed").itertuples():
        if row.check_name not in config.experiment(row.experiment).accept:
            headline = f"the check {row.check_name} failed"
            yield row.experiment, Fact(row.check_name, "failed", headline, row.detail)


def _messages(
    config: Config, news: Mapping[str, list[Fact]], before: Told
) -> Iterator[tuple[list[str], Message]]:
    """One for each experiment, with the experiments that it covers."""
    names = list(news)
    rest = names[MOST_MESSAGES - 1 :] if len(names) > MOST_MESSAGES else []
    for name in names[: len(names) - len(rest)]:
        lines: list[str] = []
        for fact in news[name]:
            was = before[name].get(fact.subject)
            # An invalid verdict's reason quotes its checks.
            detail = "" if any(fact.detail in line for line in lines) else f" {fact.detail}"
            lines.append(f"{name}: {fact.headline}{f' (was {was})' if was else ''}.{detail}")
        if owner := config.experiment(name).owner:
            lines.append(f"Owner: {owner}")
        is_wrong = any(fact.is_wrong for fact in news[name])
        kind = apprise.NotifyType.WARNING if is_wrong else apprise.NotifyType.INFO
        yield [name], Message(f"{name}: {news[name][0].headline}", _body(lines), kind)
    if rest:
        lines = [f"{name}: {', '.join(fact.headline for fact in news[name])}." for name in rest]
        yield rest, Message(f"changes in {counted(len(rest), 'more experiment')}", _body(lines))


def _body(lines: list[str]) -> str:
    more = [f"And {len(lines) - MOST_LINES:,} more, in the report."] * (len(lines) > MOST_LINES)
    return "\n".join([*(printable(without_backticks(line)) for line in lines[:MOST_LINES]), *more])


def _to_each(folder: Path, alerts: Alerts, update: Callable[[Told, Send], None]) -> list[str]:
    """An alert never fails a run. A destination's first failure ends its turn."""
    # A service that is used again keeps to its rate limit.
    problems, service = [], cache(_service)
    try:
        with _memory(folder) as (memory, save):
            # A weak password could be guessed from its hash.
            masked = list(map(without_passwords, alerts.to))
            keys = [fingerprint(url, str(masked[:at].count(url))) for at, url in enumerate(masked)]
            for gone in memory.keys() - set(keys):
                del memory[gone]
            for place, (key, url) in enumerate(zip(keys, alerts.to, strict=True), 1):

                def send(message: Message, url: str = url) -> None:
                    save()  # so that a kill repeats one message at most
                    _send(service(url), folder, alerts, message)

                try:
                    update(memory.setdefault(key, {}), send)
                except UserError as problem:
                    problems.append(
                        f"An alert was not sent to destination {place} of alerts.to: {problem}"
                        " The next run tries again."
                    )
    except OSError as error:
        problems.append(
            f"The record of alerts cannot be written, so they may be late or repeat: {error}."
        )
    return problems


@contextmanager
def _memory(folder: Path) -> Iterator[tuple[dict[str, Told], Callable[[], None]]]:
    """It lies in `output`, so that deleting `.ab` repeats no alert."""
    path = Output(folder).folder / ".alerts.json"
    memory: dict[str, Told] = {}

    def save() -> None:
        with written_whole(path) as draft:
            draft.write_bytes(_TOLD.dump_json(memory))

    def save_if_possible() -> None:
        """A full disk is something to send an alert about."""
        with suppress(OSError):
            save()

    with FileLock(path.with_suffix(".lock")):
        with suppress(OSError, ValueError):
            memory = _TOLD.validate_json(path.read_bytes())
        yield memory, save_if_possible
        save()


def _service(url: str) -> Any:
    services = apprise.Apprise(expanded(url), asset=apprise.AppriseAsset(app_id="ab-pipeline"))
    if len(services) != 1:
        raise UserError(
            "it is not one URL that Apprise knows.",
            "Write one such as slack://..., mailto://... or, for a webhook, jsons://host/path.",
        )
    if services[0].overflow_mode == apprise.OverflowMode.UPSTREAM:
        services[0].overflow_mode = apprise.OverflowMode.SPLIT
    return services


def _send(service: Any, folder: Path, alerts: Alerts, message: Message) -> None:
    name = str(service[0].service_name)
    title, body = printable(f"[{folder.resolve().name}] {message.title}"), message.body
    if name != "E-Mail":
        # Chat services find mentions and links even in plain text. A zero-width space breaks them.
        title, body = (_MARKUP.sub("\\g<0>\u200b", text) for text in (title, body))
    body += f"\n{alerts.link}" if alerts.link else ""
    if not service.notify(body, title, message.kind, apprise.NotifyFormat.TEXT):
        raise UserError(f"the {name} server refused it, or could not be reached.")
