"""The readouts and request fields that a run's options allow, best first."""

from landwater.backends.hosted.client import ApiClient, Json
from landwater.backends.hosted.endpoint import Endpoint
from landwater.base.options import RunOptions
from landwater.base.settings import Sampling
from landwater.errors import InputError
from landwater.questions.question import Question
from landwater.readouts import readout_of
from landwater.store.served import Served

_TOP_K = "top-k"
_RESERVED_FIELDS = ("model", "messages", "system", "stream", "n")


def _logprob_fields(limit_field: str, limit: int, lengths: tuple[int, ...]) -> list[Json]:
    # SGLang scales log-probabilities by the temperature, and its default is the model's, not 1.
    fields = {limit_field: limit, "temperature": 1, "logprobs": True}
    return [fields | {"top_logprobs": length} for length in lengths]


# OpenAI has replaced max_tokens. Its newer models reject a limit of a token or two, and some list
# no more than 5 tokens.
_AT_OPENAI = _logprob_fields("max_completion_tokens", 16, (20, 5))
# Ollama knows only max_tokens. A small model may rank an answer 50th.
_AT_OTHER_SERVERS = _logprob_fields("max_tokens", 1, (200, 20, 5)) + _AT_OPENAI
_LOGPROB_FIELDS = {name for fields in _AT_OTHER_SERVERS for name in fields}


class RequestVariants:
    """Servers and models differ in what they accept, so a new run tries these in turn."""

    def __init__(self, options: RunOptions, endpoint: Endpoint) -> None:
        self._options, self._endpoint = options, endpoint
        self._sampling = Sampling.of(options.pick(*Sampling.model_fields)).given
        self._has_logprobs = endpoint.service.maker == "openai"
        if self._sampling and endpoint.is_official and not self._has_logprobs:
            flag = RunOptions.flag(next(iter(self._sampling)))
            raise InputError(f"{endpoint.service.name} takes no {flag}; drop it")
        for name in _RESERVED_FIELDS:
            if name in (options.params or {}):
                raise InputError(f"landwater sets the field {name!r} itself; drop that --param")

    def questions(self, question: Question, in_text: Question) -> list[Question]:
        """The question with each readout that may be used."""
        options, request = self._options, readout_of(question).request
        if request == "whole answers" and options.readout == "whole":
            raise InputError("a server cannot score whole answers; drop --readout whole")
        if options.readout in (_TOP_K, "first-token"):
            if not self._has_logprobs:
                raise InputError("Anthropic's API has no log-probabilities; drop --readout")
            return [question.read_with(_TOP_K)]
        answers = question.candidates.alternatives if question.candidates else ()
        initials = [letter for texts in answers for letter in {text.strip()[0] for text in texts}]
        listable = (
            self._has_logprobs
            and request == "first tokens"
            and len(set(initials)) == len(initials)  # No shared first token.
            and options.effort in (None, "none")
            and not (options.samples or self._sampling)
        )
        return [question.read_with(_TOP_K), in_text] if listable else [in_text]

    def models(self, api: type[ApiClient], question: Question, stored: Json | None) -> list[Served]:
        """The model with each set of request fields. A --param overrides a field; null removes it.

        A run whose `stored` request asked for log-probabilities goes on asking in the same way.
        """
        endpoint, options = self._endpoint, self._options
        variants: list[Json] = [{}]
        if question.readout == _TOP_K:
            variants = _AT_OPENAI if endpoint.is_official else _AT_OTHER_SERVERS
            if stored:
                variants = [{name: stored[name] for name in stored if name in _LOGPROB_FIELDS}]
        requests: list[Json] = []
        for effort in api.effort_variants(options.effort):
            for variant in variants:
                fields = effort | self._sampling | variant | dict(options.params or {})
                request = {name: value for name, value in fields.items() if value is not None}
                if request not in requests:
                    requests.append(request)
        model = {"name": endpoint.model, "service": endpoint.service.name, "base_url": endpoint.url}
        return [Served.of(model | {"request": request}) for request in requests]
