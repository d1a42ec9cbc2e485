"""The cost, tokens and duration of one run on one case, over all its attempts."""

from collections.abc import Iterable
from itertools import pairwise
from math import fsum

from msgspec import Struct

from goldlog.projections.domain.events import Event, EventBody, ReviewRecorded
from goldlog.projections.domain.model import Usage


class RunUsage(Struct, frozen=True, gc=False):
    """The totals of one run on one case. A field is None if no attempt reports it."""

    cost_usd: float | None = None
    tokens: int | None = None
    seconds: float | None = None


def compute_run_usage(events: Iterable[Event[EventBody]], run: str) -> RunUsage | None:
    """Return the total cost and tokens of all attempts of `run`, and the seconds of the last. None if none has usage.

    Replacing a finished review with one of identical usage is a correction, so that usage is counted once.
    """
    reviews = [body.review for event in events if isinstance(body := event.body, ReviewRecorded) and body.run == run]
    billed_reviews = [old for old, new in pairwise(reviews) if old.status != "reviewed" or old.usage != new.usage]
    if not (usages := [review.usage for review in billed_reviews + reviews[-1:] if review.usage]):
        return None
    costs = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
    tokens = [total for usage in usages if (total := _get_total_tokens(usage)) is not None]
    return RunUsage(fsum(costs) if costs else None, sum(tokens) if tokens else None, usages[-1].seconds)


def _get_total_tokens(usage: Usage) -> int | None:
    if usage.tokens is not None or (usage.input_tokens is None and usage.output_tokens is None):
        return usage.tokens
    return (usage.input_tokens or 0) + (usage.output_tokens or 0)
