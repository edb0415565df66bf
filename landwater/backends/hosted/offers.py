"""The readouts and request fields that a run's options allow, best first."""

from landwater.backends.hosted.endpoint import Endpoint
from landwater.backends.hosted.protocol import Json, Protocol
from landwater.base.options import RunOptions
from landwater.base.settings import Sampling
from landwater.errors import InputError
from landwater.questions.question import Question
from landwater.readouts import readout_of
from landwater.store.served import Served

_TOP_K = "top-k"
_LIST_LENGTHS = (20, 5)  # The most that OpenAI gives, and the most for some of its models.
_LONG_LIST = 200  # Tried first at any other server. A small model may rank an answer 50th.
_OWN_FIELDS = ("model", "messages", "system", "stream", "n")


class Offers:
    def __init__(self, options: RunOptions, endpoint: Endpoint) -> None:
        self._options, self._endpoint = options, endpoint
        self._sampling = Sampling.of(options.pick(*Sampling.model_fields)).given
        self._has_logprobs = endpoint.service.maker == "openai"
        if self._sampling and endpoint.is_own and not self._has_logprobs:
            flag = RunOptions.flag(next(iter(self._sampling)))
            raise InputError(f"{endpoint.service.name} takes no {flag}; drop it")
        if own := [name for name in _OWN_FIELDS if name in (options.params or {})]:
            raise InputError(f"landwater sets the field {own[0]!r} itself; drop that --param")

    def questions(self, question: Question, in_text: Question) -> list[Question]:
        options, request = self._options, readout_of(question).request
        question, in_text = question.without_prefill(), in_text.without_prefill()
        if request == "whole answers" and options.readout == "whole":
            raise InputError("a server cannot score whole answers; drop --readout whole")
        if options.readout in (_TOP_K, "first-token"):
            if not self._has_logprobs:
                raise InputError("Anthropic's API has no log-probabilities; drop --readout")
            return [question.read_with(_TOP_K)]
        texts = question.candidates.texts if question.candidates else ()
        listable = (
            self._has_logprobs
            and request == "first tokens"
            and len({text.strip()[0] for text in texts}) == len(texts)  # No shared first token.
            and options.effort in (None, "none")
            and not (options.samples or self._sampling)
        )
        return [question.read_with(_TOP_K), in_text] if listable else [in_text]

    def models(self, api: type[Protocol], question: Question) -> list[Served]:
        """A --param beats the usual field of its name, and null removes it."""
        endpoint, fields = self._endpoint, api.fields(self._options.effort) | self._sampling
        variants: list[Json] = [{}]
        if question.readout == _TOP_K:
            # OpenAI has replaced max_tokens, and Ollama knows no other.
            limit = "max_completion_tokens" if endpoint.is_own else "max_tokens"
            lengths = _LIST_LENGTHS if endpoint.is_own else (_LONG_LIST, *_LIST_LENGTHS)
            variants = [{limit: 1, "logprobs": True, "top_logprobs": k} for k in lengths]
        requests = (fields | own | dict(self._options.params or {}) for own in variants)
        return [
            Served.of(
                {
                    "name": endpoint.model,
                    "service": endpoint.service.name,
                    "base_url": endpoint.url,
                    "request": {key: value for key, value in request.items() if value is not None},
                }
            )
            for request in requests
        ]
