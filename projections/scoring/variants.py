"""Variants: the other sets of scoring rules that a rubric's named metrics need. Each is scored by the one `Scorer`."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, lru_cache

from msgspec import structs

from goldlog.projections.domain.rubric import Rules, apply_metric_rules
from goldlog.projections.scoring.case_score import CaseScore, intern_score
from goldlog.projections.scoring.rule_sensitivity import REPORTING_RULES, RuleSensitivity, WindowChange
from goldlog.projections.scoring.scorer import Scorer
from goldlog.projections.state.case import CaseRecord, CaseState
from goldlog.projections.state.classification import RubricContext
from goldlog.projections.state.precedence import AnnotationResolver, SharedResolver


@lru_cache(maxsize=1024)
def list_variants(rules: Rules) -> tuple[Rules, ...]:
    """Return the distinct rules of the named metrics that score a case differently from `rules`."""
    variants = {_get_scoring_values(rules): rules}
    for metric in rules.metrics:
        metric_rules = apply_metric_rules(rules, metric)
        variants.setdefault(_get_scoring_values(metric_rules), metric_rules)
    return tuple(variants.values())[1:]


def find_variant_index(rules: Rules, metric_rules: Rules) -> int | None:
    """Return the index in `list_variants(rules)` that scores as `metric_rules` does, or None if `rules` does."""
    values = _get_scoring_values(metric_rules)
    variants = enumerate(list_variants(rules))
    return next((index for index, variant in variants if _get_scoring_values(variant) == values), None)


def get_rubric_scoring_key(sensitivity: RuleSensitivity, rules: Rules) -> Hashable:
    """Return a value that is equal for two rubrics only if `RubricScorer` gives the case equal scores under both."""
    return tuple(map(sensitivity.get_scoring_key, (rules, *list_variants(rules))))


def list_window_changes(old_rules: Rules, new_rules: Rules) -> tuple[WindowChange, ...]:
    """Return the changes of `window` between two rubrics and their variants, if nothing else can change a score.

    The result is empty under `valid_becomes_bug`, where the matches of one review can change the score of another.
    """
    old_variants, new_variants = ((rules, *list_variants(rules)) for rules in (old_rules, new_rules))
    if len(old_variants) != len(new_variants):
        return ()
    changes = []
    for old, new in zip(old_variants, new_variants, strict=True):
        if old.valid_becomes_bug or _get_scoring_values(structs.replace(old, window=new.window)) != _get_scoring_values(
            new
        ):
            return ()
        if isinstance(old.window, int) and isinstance(new.window, int):
            changes.append((min(old.window, new.window), max(old.window, new.window)))
        elif old.window != new.window:
            return ()
    return tuple(changes)


class RubricScorer:
    """Scores `runs` on `case` under a rubric and under `variants`, by default all of that rubric's.

    `record` is passed to `create_scorer`.
    """

    def __init__(
        self,
        case: CaseState,
        rubric_context: RubricContext,
        runs: Iterable[str],
        record: CaseRecord | None = None,
        create_scorer: Callable[[CaseState, RubricContext, CaseRecord | None, AnnotationResolver], Scorer] = Scorer,
        variants: Sequence[Rules] | None = None,
    ) -> None:
        self._runs = runs
        variants = list_variants(rubric_context.rules) if variants is None else variants
        resolver = (SharedResolver if variants else AnnotationResolver)(case, rubric_context.rules.judges)
        self.scorer = create_scorer(case, rubric_context, record, resolver)
        """The scorer under the rubric's own rules."""
        self._distinct_scorers = [self.scorer]
        self._scorer_indexes: list[int] = []
        if variants:
            index_by_key = {self.rule_sensitivity.get_scoring_key(rubric_context.rules): 0}
            for rules in variants:
                if (key := self.rule_sensitivity.get_scoring_key(rules)) not in index_by_key:
                    index_by_key[key] = len(self._distinct_scorers)
                    has_same_judges = rules.judges == resolver.judges
                    variant_resolver = resolver if has_same_judges else AnnotationResolver(case, rules.judges)
                    variant_context = structs.replace(rubric_context, rules=rules)
                    self._distinct_scorers.append(create_scorer(case, variant_context, record, variant_resolver))
                self._scorer_indexes.append(index_by_key[key])

    @cached_property
    def rule_sensitivity(self) -> RuleSensitivity:
        return RuleSensitivity.from_case(self.scorer.case, self._runs, self.scorer.prospective_bugs)

    def score_case(self, run: str) -> CaseScore:
        """Return the score of `run` with its `variants`. `run` is one of `runs`, or has no review of the case."""
        if not self._scorer_indexes:
            return self.scorer.score_case(run)
        scores = [scorer.score_case(run) for scorer in self._distinct_scorers]
        return attach_variants(scores[0], tuple([scores[index] for index in self._scorer_indexes]))


@lru_cache(maxsize=1 << 16)
def attach_variants(case_score: CaseScore, variants: tuple[CaseScore, ...]) -> CaseScore:
    """Return `case_score` with `variants`. Equal results share one instance, which saves memory."""
    return structs.replace(case_score, variants=variants) if variants else case_score


@lru_cache(maxsize=1 << 16)
def merge_variants(old_score: CaseScore, new_score: CaseScore, variant_indexes: tuple[int, ...]) -> CaseScore:
    """Return `new_score`, whose variants are those at `variant_indexes`, with the other variants of `old_score`."""
    variants = dict(enumerate(old_score.variants)) | dict(zip(variant_indexes, new_score.variants, strict=True))
    return intern_score(structs.replace(new_score, variants=tuple(variants.values())))


def _get_scoring_values(rules: Rules) -> tuple[Hashable, ...]:
    return tuple(getattr(rules, name) for name in Rules.__struct_fields__ if name not in REPORTING_RULES)
