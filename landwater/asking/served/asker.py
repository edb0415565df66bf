"""Ask a model behind an API, which takes messages and gives text or its likeliest first tokens."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from landwater.asking.base import EXAMPLE, Asker, Batch, Destination, Preview
from landwater.backends.base import Cache
from landwater.base.options import RunOptions
from landwater.base.settings import Compute, PromptOptions, Sampling
from landwater.errors import InputError
from landwater.geo.grid import Grid, Point
from landwater.geo.points import Points
from landwater.questions.question import Question
from landwater.store.record import BATCHES, REPLIES, Prompt, Record, TruthUsed, Worker
from landwater.store.replies import LoggedReply
from landwater.store.served import Served, Usage

try:
    from landwater.asking.served.negotiation import negotiate
    from landwater.asking.served.templates import QuestionTemplate
    from landwater.asking.served.variants import RequestVariants
    from landwater.backends.hosted.backend import HostedBackend
except ModuleNotFoundError as error:
    raise InputError(
        f"a served model needs {error.name}; install landwater with its [hosted] extra"
    ) from error

MAX_REQUESTS = 1_000_000  # The ledger holds every reply in memory.
_LOCAL_ONLY = ("think", "scheduler", "completion", "template", "template_vars", "prefill", "date")


class ServedAsker(Asker):
    kind = "a served model"
    unused = tuple(Compute.model_fields)

    def __init__(
        self, options: RunOptions, question: Question, in_text: Question, cache: Cache
    ) -> None:
        """`in_text` is the question for a server that gives nothing but replies in text."""
        options.refuse(_LOCAL_ONLY, f"does not apply to {self.kind}")
        self.options, self.backend = options, HostedBackend(options, cache)
        self._variants = RequestVariants(options, self.backend.endpoint)
        self._prompt = PromptOptions.of(options.pick("system"))
        self._in_text, self._samples = in_text.without_prefill(), range(options.samples or 1)
        self.questions = self._variants.questions(question.without_prefill(), self._in_text)

    @property
    def name(self) -> str:
        endpoint = self.backend.endpoint
        return "-".join(filter(None, [endpoint.service.name, endpoint.model, self.options.effort]))

    def prepare(self, grid: Grid, truth: TruthUsed, to: Destination | None = None) -> Record:
        if to and (requests := len(to.points) * len(self._samples)) > MAX_REQUESTS:
            raise InputError(
                f"{requests:,} requests are past the limit of {MAX_REQUESTS:,}; "
                "use a coarser --step or fewer --samples"
            )
        self.backend.open(*(to.folder / REPLIES, to.folder / BATCHES) if to else ())
        self._template = self._resume(to, to.stored) if to and to.stored else self._negotiate(to)
        sampling = Sampling.of(self.options.pick(*Sampling.model_fields))
        return Record(
            model=self._template.model,
            question=self._template.question,
            samples=self.options.samples,
            sampling=sampling if sampling.given else None,
            grid=grid,
            prompt=Prompt(options=self._prompt, text=self._template.question.message_at(EXAMPLE)),
            truth=truth,
        )

    def close(self) -> None:
        self.backend.close()

    def _templates(
        self, question: Question, stored: Served | None = None
    ) -> list[QuestionTemplate]:
        api = self.backend.api
        models = self._variants.models(api, question, stored.request if stored else None)
        return [QuestionTemplate(api, model, question, self._prompt.system) for model in models]

    def _resume(self, to: Destination, stored: Record) -> QuestionTemplate:
        """The template that the run began with, or else one whose differences can be reported."""
        readout = stored.question.readout_name
        question = next((q for q in self.questions if q.readout_name == readout), None)
        if not (question and isinstance(began := stored.model, Served)):
            return self._templates(self.questions[0])[0]
        templates = self._templates(question, began)
        template = next((t for t in templates if t.model.request == began.request), templates[0])
        moved = template.model.model_copy(update={"base_url": began.base_url})
        if moved == began != template.model and not self.options.force:
            raise InputError(
                f"{to.folder} was asked at {began.base_url}; choose another --out, or if the "
                f"same model is now at {template.model.base_url}, go on with --force"
            )
        return QuestionTemplate(self.backend.api, moved, question, self._prompt.system)

    def _negotiate(self, to: Destination | None) -> QuestionTemplate:
        """Find the template for a new run. The replies that this takes are kept."""
        preferred, text = self._templates(self.questions[0]), self._templates(self._in_text)
        if to and not self.usage().replies:
            requests = len(to.points) * len(self._samples)
            self.backend.budget.approve(preferred[0], requests, batch=self.options.batch)
        point = to.points.spread(1)[0] if to else EXAMPLE
        return negotiate(
            [template for template in preferred if template.reads_top_k],
            text,
            lambda template: self._try(template, [point])[0],
            insist=self._in_text not in self.questions,
        )

    def _try(self, template: QuestionTemplate, points: Sequence[Point]) -> list[LoggedReply]:
        requests = list(map(template.request_id, points))
        list(self.backend.run(template, requests, trial=True))
        return list(filter(None, map(self.backend.ledger.final, requests)))

    def _replies(self, point: Point) -> list[LoggedReply]:
        """The final reply of each sample that has one."""
        requests = (self._template.request_id(point, sample) for sample in self._samples)
        return list(filter(None, map(self.backend.ledger.final, requests)))

    def usage(self) -> Usage:
        return self.backend.ledger.usage

    def count_tokens(self, points: Sequence[Point]) -> int:
        """As the server counted them, so only of the points that it has answered."""
        replies = map(self._replies, points)
        return sum(max((r.input_tokens or 0 for r in some), default=0) for some in replies)

    def preview(self, record: Record, points: Sequence[Point]) -> list[Preview]:
        template = self._template
        return [template.preview(reply, record.prompt) for reply in self._try(template, points)]

    def answer(self, record: Record, points: Points, missing: np.ndarray) -> Iterator[Batch]:
        template, backend, sdk = self._template, self.backend, self.backend.api.sdk
        index = dict(zip(points.at(missing), missing.tolist(), strict=True))
        requests = [template.request_id(p, sample) for p in index for sample in self._samples]
        due = backend.ledger.unanswered(requests)
        left = Counter(Point(request.lat, request.lon) for request in due)
        engine = f"{sdk.__name__} {sdk.__version__}" + " batches" * self.options.batch
        worker = Worker(engine=engine, threads=1, lanes=backend.concurrency, machine=None)

        def finished() -> Iterator[list[Point]]:
            yield [point for point in index if not left[point]]
            for settled in backend.run(template, due):
                came = [Point(request.lat, request.lon) for request in settled]
                left.subtract(came)
                yield [point for point in dict.fromkeys(came) if point in index and not left[point]]

        for done in finished():
            logged = list(map(self._replies, done))
            replies = [list(map(template.reply, at_point)) for at_point in logged]
            yield Batch(
                index=np.array([index[point] for point in done], int),
                rows=template.readout.rows(replies) if done else [],
                worker=worker,
                prompt_tokens=self.count_tokens(done),
                decoded_tokens=sum((r.input_tokens or 0) + r.output_tokens for r in chain(*logged)),
                usage=self.usage(),
            )
