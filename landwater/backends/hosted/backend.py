"""The back end for a model behind OpenAI's or Anthropic's API."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from landwater.backends.base import EXAMPLE, Backend, Batch, Cache, Preview
from landwater.base.options import RunOptions
from landwater.base.settings import PromptOptions
from landwater.errors import InputError
from landwater.geo.grid import Point
from landwater.geo.points import Points
from landwater.questions.question import Question
from landwater.store.record import BATCHES, REPLIES, Prompt, Record, Worker
from landwater.store.served import Served, Usage

try:
    from landwater.backends.hosted.asker import Asker
    from landwater.backends.hosted.batches import Batches
    from landwater.backends.hosted.budget import Budget
    from landwater.backends.hosted.connection import Connection
    from landwater.backends.hosted.endpoint import Endpoint
    from landwater.backends.hosted.failures import Cause, ServiceError
    from landwater.backends.hosted.forms import Form
    from landwater.backends.hosted.ledger import Entry, Job, Ledger
    from landwater.backends.hosted.offers import Offers
    from landwater.backends.hosted.prices import given_price, list_price
    from landwater.backends.hosted.protocol import Protocol
except ModuleNotFoundError as error:
    raise InputError(
        f"a served model needs {error.name}; install landwater with its [hosted] extra"
    ) from error

log = logging.getLogger(__name__)

MAX_REQUESTS = 1_000_000  # The ledger holds every reply in memory.
_LEAST_MASS = 0.01  # With less on the candidates, the first token is not where the answer is.


class HostedBackend(Backend):
    kind = "a served model"
    lacks = ("think", "scheduler", "completion", "template", "template_vars", "prefill", "date")

    def __init__(self, options: RunOptions, cache: Cache) -> None:
        super().__init__(options, cache)
        self.endpoint = endpoint = Endpoint(options)
        if options.batch and not endpoint.service.has_batches:
            raise InputError("--batch is for openai: and anthropic: models; drop it")
        self._offers = Offers(options, endpoint)
        self._prompt = PromptOptions.of(options.pick("system"))
        self._price = given_price(options.price) if options.price else list_price(endpoint)
        if options.max_cost is not None and not self._price:
            raise InputError(
                f"the price of {endpoint.model} is not known; give the dollars for a million "
                "tokens with --price IN,OUT, or drop --max-cost"
            )
        self._folder: Path | None = None
        self._stored: Record | None = None
        self._points: Points | None = None
        self._ledger = Ledger(None, self._price, fixed=bool(options.price))
        self._connection: Connection | None = None

    def __exit__(self, *_: object) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()
        self._spent_usd[self._folder] = self._ledger.spent_usd

    @property
    def name(self) -> str:
        parts = self.endpoint.service.name, self.endpoint.model, self.options.effort
        return "-".join(filter(None, parts))

    @property
    def counts_exactly(self) -> bool:
        return False

    @property
    def usage(self) -> Usage:
        return self._ledger.usage

    @property
    def _spent_usd(self) -> dict[Path | None, float]:
        """By run, for all the runs of a sweep."""
        return self.cache.get("spent", None, dict)

    @cached_property
    def _api(self) -> type[Protocol]:
        return resolve_name(f"{__package__}.{self.endpoint.service.maker}_api:Api")

    @property
    def connection(self) -> Connection:
        if not self._connection:
            others = sum(usd for run, usd in self._spent_usd.items() if run != self._folder)
            budget, options = Budget(self._ledger, self.options.max_cost, others), self.options
            api = self._api(self.endpoint, options.timeout)
            self._connection = Connection(
                lambda: Asker(api, self._ledger, budget, options.concurrency)
            )
        return self._connection

    def forms(self, question: Question, in_text: Question) -> list[Question]:
        self._questions = self._offers.questions(question, in_text)
        return self._questions

    def attach(self, folder: Path, stored: Record | None, points: Points) -> None:
        if (requests := len(points) * (self.options.samples or 1)) > MAX_REQUESTS:
            raise InputError(
                f"{requests:,} requests are past the limit of {MAX_REQUESTS:,}; "
                "use a coarser --step or fewer --samples"
            )
        self._folder, self._stored, self._points = folder, stored, points
        self._ledger = Ledger(folder / REPLIES, self._price, fixed=bool(self.options.price))

    def _form(self, model: Served, question: Question) -> Form:
        return Form(self._api, model, question, self._prompt.system)

    def _form_of(self, record: Record) -> Form:
        assert isinstance(record.model, Served)
        return self._form(record.model, record.question)

    def describe(self, question: Question) -> dict[str, Any]:
        forms = [
            self._form(model, asked)
            for asked in self._questions
            for model in self._offers.models(self._api, asked)
        ]
        form = self._resumed(forms, self._stored) if self._stored else self._first_that_works(forms)
        prompt = Prompt(options=self._prompt, text=form.question.message_at(EXAMPLE))
        return {"model": form.model, "question": form.question, "prompt": prompt}

    def _resumed(self, forms: list[Form], stored: Record) -> Form:
        """A run goes on as it began. If it cannot, the workflow says what differs."""
        if not isinstance(began := stored.model, Served):
            return forms[0]
        alike = [f for f in forms if f.question.readout_name == stored.question.readout_name]
        form = next((f for f in alike if f.model.request == began.request), (alike or forms)[0])
        moved = form.model.model_copy(update={"base_url": began.base_url})
        if moved == began != form.model and not self.options.force:
            raise InputError(
                f"{self._folder} was asked at {began.base_url}; choose another --out, or if the "
                f"same model is now at {form.model.base_url}, go on with --force"
            )
        return self._form(moved, form.question)

    def _first_that_works(self, forms: list[Form]) -> Form:
        """A server's log-probabilities are tried on one of the run's points."""
        if self._points and not self.usage.replies:
            self._announce(forms[0], len(self._points) * (self.options.samples or 1))
        point = self._points.spread(1)[0] if self._points else EXAMPLE
        written, reason = [form for form in forms if not form.reads_top_k], None
        for form in (form for form in forms if form.reads_top_k):
            try:
                [entry] = self._ask(form, [point])
            except ServiceError as error:
                if error.cause is not Cause.REJECTED:
                    raise
                reason = f"a request for log-probabilities was rejected ({error.said})"
                continue
            if entry.top and (not written or (form.reply(entry).mass or 0) >= _LEAST_MASS):
                return form
            reason = "the server gives no log-probabilities"
            if entry.top:
                reason = f"the reply begins with {entry.top[0][0]!a}, which is no answer"
            break
        if not written:
            raise InputError(f"--readout {self.options.readout} cannot be had: {reason}; drop it")
        if reason:
            log.info("Reading replies as text, since %s", reason)
        return written[0]

    def _announce(self, form: Form, requests: int) -> None:
        self.connection.asker.budget.announce(form, requests, batch=self.options.batch)

    def _ask(self, form: Form, points: Sequence[Point]) -> list[Entry]:
        """Directly, even in a run by batches. The run keeps these replies."""
        jobs = list(map(form.job, points))
        if not all(map(self._ledger.final, jobs)):
            list(self.connection.run(lambda: self.connection.asker.ask(form, jobs)))
        return self._finals(jobs)

    def _finals(self, jobs: Sequence[Job]) -> list[Entry]:
        return list(filter(None, map(self._ledger.final, jobs)))

    def count_tokens(self, question: Question, points: Sequence[Point]) -> int:
        """As the server counted them, so only of points that it has answered."""
        return self._ledger.prompt_tokens(points)

    def preview(self, record: Record, points: Sequence[Point]) -> list[Preview]:
        form = self._form_of(record)
        return [form.preview(entry, record.prompt) for entry in self._ask(form, points)]

    def answer(self, record: Record, points: Points, missing: np.ndarray) -> Iterator[Batch]:
        form, samples = self._form_of(record), range(record.samples or 1)
        index = dict(zip(points.at(missing), missing.tolist(), strict=True))
        jobs = [form.job(point, sample) for point in index for sample in samples]
        due = [job for job in jobs if not self._ledger.final(job)]
        left = Counter(job.point for job in due)
        worker = Worker(
            engine=f"{self._api.sdk.__name__} {self._api.sdk.__version__}"
            + " batches" * self.options.batch,
            threads=1,
            lanes=self.options.concurrency,
            machine=None,
        )
        since = time.monotonic()

        def batch(done: list[Point]) -> Batch:
            nonlocal since
            finals = [self._finals([form.job(point, i) for i in samples]) for point in done]
            replies = [list(map(form.reply, own)) for own in finals]
            used = sum((e.input_tokens or 0) + e.output_tokens for own in finals for e in own)
            before, since = since, time.monotonic()
            return Batch(
                index=np.array([index[point] for point in done], int),
                rows=form.readout.rows(replies) if done else [],
                worker=worker,
                prompt_tokens=self._ledger.prompt_tokens(done),
                decoded_tokens=used,
                seconds=since - before,
                usage=self.usage,
            )

        yield batch([point for point in index if not left[point]])
        if due:
            for final in self.connection.run(lambda: self._ask_all(form, due)):
                came = [job.point for job in final]
                left.subtract(came)
                yield batch([p for p in dict.fromkeys(came) if p in index and not left[p]])

    async def _ask_all(self, form: Form, jobs: list[Job]) -> None:
        """Batches that were submitted are collected first, with or without --batch."""
        asker = self.connection.asker
        batches = Batches(asker, form, self._folder and self._folder / BATCHES)
        await batches.collect()
        if jobs := [job for job in jobs if not self._ledger.final(job)]:
            self._announce(form, len(jobs))
            await (batches.ask(jobs) if self.options.batch else asker.ask(form, jobs))
