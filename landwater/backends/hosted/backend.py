"""The back end for a model behind OpenAI's or Anthropic's API."""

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
    from landwater.backends.hosted.batches import Batches, BatchEvent
    from landwater.backends.hosted.budget import Budget
    from landwater.backends.hosted.client import ApiClient
    from landwater.backends.hosted.connection import Connection
    from landwater.backends.hosted.dispatcher import Dispatcher
    from landwater.backends.hosted.endpoint import Endpoint
    from landwater.backends.hosted.ledger import Ledger, LoggedReply, RequestId
    from landwater.backends.hosted.negotiation import negotiate
    from landwater.backends.hosted.pacing import within_open_file_limit
    from landwater.backends.hosted.prices import given_price, list_price
    from landwater.backends.hosted.templates import RequestTemplate
    from landwater.backends.hosted.variants import RequestVariants
    from landwater.store.json_lines import JsonLines
except ModuleNotFoundError as error:
    raise InputError(
        f"a served model needs {error.name}; install landwater with its [hosted] extra"
    ) from error

MAX_REQUESTS = 1_000_000  # The ledger holds every reply in memory.


class HostedBackend(Backend):
    kind = "a served model"
    lacks = ("think", "scheduler", "completion", "template", "template_vars", "prefill", "date")

    def __init__(self, options: RunOptions, cache: Cache) -> None:
        super().__init__(options, cache)
        self.endpoint = endpoint = Endpoint(options)
        if options.batch and not endpoint.service.has_batches:
            raise InputError("--batch is for openai: and anthropic: models; drop it")
        self._variants = RequestVariants(options, endpoint)
        self._prompt = PromptOptions.of(options.pick("system"))
        self._price = given_price(options.price) if options.price else list_price(endpoint)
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
        """What each run of a sweep has spent, by its folder."""
        return self.cache.get("spent", None, dict)

    @cached_property
    def _api(self) -> type[ApiClient]:
        return resolve_name(f"{__package__}.{self.endpoint.service.maker}_api:Api")

    @property
    def _budget(self) -> Budget:
        others_usd = sum(usd for run, usd in self._spent_usd.items() if run != self._folder)
        sends_key = bool(self.endpoint.key_variable)
        return Budget(self._ledger, self.options.max_cost, others_usd, sends_key)

    @cached_property
    def _concurrency(self) -> int:
        return within_open_file_limit(self.options.concurrency)

    @property
    def connection(self) -> Connection:
        if not self._connection:
            api = self._api(self.endpoint, self.options.timeout)
            self._connection = Connection(lambda: Dispatcher(api, self._budget, self._concurrency))
        return self._connection

    def forms(self, question: Question, in_text: Question) -> list[Question]:
        self._questions = self._variants.questions(question, in_text)
        self._in_text = in_text.without_prefill()
        return self._questions

    def attach(self, folder: Path, stored: Record | None, points: Points) -> None:
        if (requests := len(points) * (self.options.samples or 1)) > MAX_REQUESTS:
            raise InputError(
                f"{requests:,} requests are past the limit of {MAX_REQUESTS:,}; "
                "use a coarser --step or fewer --samples"
            )
        self._folder, self._stored, self._points = folder, stored, points
        self._ledger = Ledger(folder / REPLIES, self._price, fixed=bool(self.options.price))
        JsonLines(folder / BATCHES, BatchEvent).read()  # Refuse a foreign one before paying.

    def _template(self, model: Served, question: Question) -> RequestTemplate:
        return RequestTemplate(self._api, model, question, self._prompt.system)

    def _templates(self, question: Question, stored: Served | None = None) -> list[RequestTemplate]:
        models = self._variants.models(self._api, question, stored.request if stored else None)
        return [self._template(model, question) for model in models]

    def _template_of(self, record: Record) -> RequestTemplate:
        assert isinstance(record.model, Served)
        return self._template(record.model, record.question)

    def describe(self, question: Question) -> dict[str, Any]:
        template = self._resumed(self._stored) if self._stored else self._negotiated()
        prompt = Prompt(options=self._prompt, text=template.question.message_at(EXAMPLE))
        return {"model": template.model, "question": template.question, "prompt": prompt}

    def _resumed(self, stored: Record) -> RequestTemplate:
        """The template that the run began with, or else one whose differences can be reported."""
        readout = stored.question.readout_name
        question = next((q for q in self._questions if q.readout_name == readout), None)
        if not (question and isinstance(began := stored.model, Served)):
            return self._templates(self._questions[0])[0]
        templates = self._templates(question, began)
        template = next((t for t in templates if t.model.request == began.request), templates[0])
        moved = template.model.model_copy(update={"base_url": began.base_url})
        if moved == began != template.model and not self.options.force:
            raise InputError(
                f"{self._folder} was asked at {began.base_url}; choose another --out, or if the "
                f"same model is now at {template.model.base_url}, go on with --force"
            )
        return self._template(moved, question)

    def _negotiated(self) -> RequestTemplate:
        """The template for a new run. The replies that it takes to find it are kept."""
        preferred, text = self._templates(self._questions[0]), self._templates(self._in_text)
        if self._points and not self.usage.replies:
            requests = len(self._points) * (self.options.samples or 1)
            self._budget.approve(preferred[0], requests, batch=self.options.batch)
        point = self._points.spread(1)[0] if self._points else EXAMPLE
        return negotiate(
            [template for template in preferred if template.reads_top_k],
            text,
            lambda template: self._ask(template, [point])[0],
            insist=self._in_text not in self._questions,
        )

    def _ask(self, template: RequestTemplate, points: Sequence[Point]) -> list[LoggedReply]:
        """Ask directly, even in a run by batches. The run keeps these replies."""
        requests = list(map(template.request_id, points))
        if not all(map(self._ledger.final, requests)):
            list(self.connection.run(lambda: self.connection.dispatcher.ask(template, requests)))
        return self._finals(requests)

    def _finals(self, requests: Sequence[RequestId]) -> list[LoggedReply]:
        return list(filter(None, map(self._ledger.final, requests)))

    def count_tokens(self, question: Question, points: Sequence[Point]) -> int:
        """The prompt tokens as the server counted them, so only of points that it has answered."""
        return self._ledger.prompt_tokens(points)

    def preview(self, record: Record, points: Sequence[Point]) -> list[Preview]:
        template = self._template_of(record)
        return [template.preview(logged, record.prompt) for logged in self._ask(template, points)]

    def answer(self, record: Record, points: Points, missing: np.ndarray) -> Iterator[Batch]:
        template, samples = self._template_of(record), range(record.samples or 1)
        index = dict(zip(points.at(missing), missing.tolist(), strict=True))
        requests = [template.request_id(point, sample) for point in index for sample in samples]
        due = [request for request in requests if not self._ledger.final(request)]
        left = Counter(request.point for request in due)
        worker = Worker(
            engine=f"{self._api.sdk.__name__} {self._api.sdk.__version__}"
            + " batches" * self.options.batch,
            threads=1,
            lanes=self._concurrency,
            machine=None,
        )
        since = time.monotonic()

        def batch(done: list[Point]) -> Batch:
            nonlocal since
            finals = [self._finals([template.request_id(p, i) for i in samples]) for p in done]
            replies = [list(map(template.reply, at_point)) for at_point in finals]
            tokens = sum((r.input_tokens or 0) + r.output_tokens for each in finals for r in each)
            before, since = since, time.monotonic()
            return Batch(
                index=np.array([index[point] for point in done], int),
                rows=template.readout.rows(replies) if done else [],
                worker=worker,
                prompt_tokens=self._ledger.prompt_tokens(done),
                decoded_tokens=tokens,
                seconds=since - before,
                usage=self.usage,
            )

        yield batch([point for point in index if not left[point]])
        if due:
            for settled in self.connection.run(lambda: self._ask_all(template, due)):
                came = [request.point for request in settled]
                left.subtract(came)
                yield batch([p for p in dict.fromkeys(came) if p in index and not left[p]])

    async def _ask_all(self, template: RequestTemplate, requests: list[RequestId]) -> None:
        """Collect the batches that were submitted, with or without --batch, then ask the rest."""
        dispatcher, in_batches = self.connection.dispatcher, self.options.batch
        batches = Batches(dispatcher, template, self._folder and self._folder / BATCHES)
        await batches.collect()
        if requests := [request for request in requests if not self._ledger.final(request)]:
            dispatcher.budget.approve(template, len(requests), batch=in_batches)
            await (batches.ask(requests) if in_batches else dispatcher.ask(template, requests))
