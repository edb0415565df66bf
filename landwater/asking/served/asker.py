"""Ask a model behind an API, which takes messages and gives text or its likeliest first tokens."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from landwater.asking.base import EXAMPLE, Asker, Batch, Destination, Preview, join_records
from landwater.backends.base import Cache
from landwater.base.options import RunOptions
from landwater.base.settings import Compute, PromptOptions, Sampling
from landwater.errors import InputError
from landwater.geo.grid import Grid, Point
from landwater.geo.order import scattered
from landwater.geo.points import Points
from landwater.questions.question import Question
from landwater.readouts import readout_of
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


class _Wording(NamedTuple):
    questions: list[Question]  # With each readout that it may use, best first.
    in_text: Question


class ServedAsker(Asker):
    kind = "a served model"
    unused = tuple(Compute.model_fields)

    def __init__(
        self, options: RunOptions, question: Question, in_text: Question, cache: Cache
    ) -> None:
        """`in_text` is the question for a server that gives nothing but replies in text."""
        options.refuse(_LOCAL_ONLY, f"does not apply to {self.kind}")
        options.refuse(["layers", "experts"], f"needs the weights, which {self.kind} does not give")
        self.options, self.backend = options, HostedBackend(options, cache)
        self._variants = RequestVariants(options, self.backend.endpoint)
        self._prompt = PromptOptions.of(options.pick("system"))
        self._samples, self._in_text = range(options.samples or 1), in_text.without_prefill()
        question = question.without_prefill()
        self._wordings = self._plan(question)
        if not self._wordings[0].questions[0].candidates:
            self._wordings = self._plan(self._in_text)
        best = question.with_wordings([each.questions[0] for each in self._wordings])
        may_differ = any(len(each.questions) > 1 for each in self._wordings)
        self.questions = [best, self._in_text] if may_differ else [best]

    def _plan(self, question: Question) -> list[_Wording]:
        """List each wording's readouts. The first wording decides between bands and numbers."""
        texts = [self._in_text.each_wording[0]]
        texts += [q.read_with("votes") if q.candidates else q for q in question.wordings[1:]]
        pairs = zip(question.each_wording, texts, strict=True)
        return [_Wording(self._variants.questions(each, text), text) for each, text in pairs]

    @property
    def name(self) -> str:
        endpoint = self.backend.endpoint
        return "-".join(filter(None, [endpoint.service.name, endpoint.model, self.options.effort]))

    def prepare(self, grid: Grid, truth: TruthUsed, to: Destination | None = None) -> Record:
        requests = len(to.points) * len(self._samples) * len(self._wordings) if to else 0
        if requests > MAX_REQUESTS:
            raise InputError(
                f"{requests:,} requests are past the limit of {MAX_REQUESTS:,}; "
                "use a coarser --step or fewer --samples"
            )
        self.backend.open(*(to.folder / REPLIES, to.folder / BATCHES) if to else ())
        if to and not to.stored and not self.usage().replies:
            best = [self._templates(each.questions[0])[0] for each in self._wordings]
            self.backend.budget(best).approve(requests, batch=self.options.batch)
        first = self._choose(self._wordings[0], 0, to)
        wordings = self._wordings if first.question.candidates else self._plan(self._in_text)
        self._chosen = [first, *(self._choose(wordings[i], i, to) for i in range(1, len(wordings)))]
        sampling = Sampling.of(self.options.pick(*Sampling.model_fields))
        records = [
            Record(
                model=template.model,
                question=template.question,
                samples=self.options.samples,
                sampling=sampling if sampling.given else None,
                grid=grid,
                prompt=Prompt(options=self._prompt, text=template.question.message_at(EXAMPLE)),
                truth=truth,
            )
            for template in self._chosen
        ]
        return join_records(self.questions[0], records)

    def close(self) -> None:
        self.backend.close()

    def _templates(
        self, question: Question, stored: Served | None = None
    ) -> list[QuestionTemplate]:
        api = self.backend.api
        models = self._variants.models(api, question, stored.request if stored else None)
        return [QuestionTemplate(api, model, question, self._prompt.system) for model in models]

    def _choose(self, wording: _Wording, index: int, to: Destination | None) -> QuestionTemplate:
        if not (to and to.stored):
            return self._negotiate(wording, to.points.spread(1)[0] if to else EXAMPLE)
        stored = to.stored.each_wording
        return self._resume(wording, to, stored[min(index, len(stored) - 1)])

    def _resume(self, wording: _Wording, to: Destination, stored: Record) -> QuestionTemplate:
        """Return the stored run's template, or else one whose differences can be reported."""
        readout = stored.question.readout_name
        question = next((q for q in wording.questions if q.readout_name == readout), None)
        if not (question and isinstance(began := stored.model, Served)):
            return self._templates(wording.questions[0])[0]
        templates = self._templates(question, began)
        template = next((t for t in templates if t.model.request == began.request), templates[0])
        moved = template.model.model_copy(update={"base_url": began.base_url})
        if moved == began != template.model and not self.options.force:
            raise InputError(
                f"{to.folder} was asked at {began.base_url}; choose another --out, or if the "
                f"same model is now at {template.model.base_url}, go on with --force"
            )
        return QuestionTemplate(self.backend.api, moved, question, self._prompt.system)

    def _negotiate(self, wording: _Wording, point: Point) -> QuestionTemplate:
        """Find a wording's template for a new run. The replies that this takes are kept."""
        preferred, text = self._templates(wording.questions[0]), self._templates(wording.in_text)
        return negotiate(
            [template for template in preferred if template.reads_top_k],
            text,
            lambda template: self._try(template, [point])[0],
            insist=wording.in_text not in wording.questions,
        )

    def _try(self, template: QuestionTemplate, points: Sequence[Point]) -> list[LoggedReply]:
        requests = list(map(template.request_id, points))
        list(self.backend.run([template], requests, trial=True))
        return list(filter(None, map(self.backend.ledger.final, requests)))

    def _replies(self, template: QuestionTemplate, point: Point) -> list[LoggedReply]:
        """The final reply of each sample that has one."""
        requests = (template.request_id(point, sample) for sample in self._samples)
        return list(filter(None, map(self.backend.ledger.final, requests)))

    def usage(self) -> Usage:
        return self.backend.ledger.usage

    def count_tokens(self, points: Sequence[Point]) -> int:
        """Add up the prompt tokens that the server reported. Unanswered points count as 0."""
        replies = (self._replies(t, point) for point in points for t in self._chosen)
        return sum(max((r.input_tokens or 0 for r in some), default=0) for some in replies)

    def preview(self, record: Record, points: Sequence[Point]) -> list[Preview]:
        return [
            template.preview(reply, record.prompt)
            for template in self._chosen
            for reply in self._try(template, points)
        ]

    def answer(self, record: Record, points: Points, missing: np.ndarray) -> Iterator[Batch]:
        templates, backend, sdk = self._chosen, self.backend, self.backend.api.sdk
        readout = readout_of(record.question)
        missing = scattered(points, missing)
        index = dict(zip(points.at(missing), missing.tolist(), strict=True))
        requests = [t.request_id(p, k) for p in index for t in templates for k in self._samples]
        due = backend.ledger.unanswered(requests)
        left = Counter(Point(request.lat, request.lon) for request in due)
        engine = f"{sdk.__name__} {sdk.__version__}" + " batches" * self.options.batch
        worker = Worker(engine=engine, threads=1, lanes=backend.concurrency, machine=None)

        def finished() -> Iterator[list[Point]]:
            yield [point for point in index if not left[point]]
            for settled in backend.run(templates, due):
                came = [Point(request.lat, request.lon) for request in settled]
                left.subtract(came)
                yield [point for point in dict.fromkeys(came) if point in index and not left[point]]

        for done in finished():
            logged = [[(t, r) for t in templates for r in self._replies(t, p)] for p in done]
            replies = [[template.reply(r) for template, r in at_point] for at_point in logged]
            yield Batch(
                index=np.array([index[point] for point in done], int),
                rows=readout.rows(replies) if done else [],
                worker=worker,
                prompt_tokens=self.count_tokens(done),
                decoded_tokens=sum(
                    (r.input_tokens or 0) + r.output_tokens for _, r in chain(*logged)
                ),
                usage=self.usage(),
            )
