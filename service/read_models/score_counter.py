"""The frequencies of each run's scores, updated from the cases that changed since the previous query."""

from collections import Counter
from collections.abc import Mapping, Sequence
from threading import Lock

from goldlog.projections.scoring.case_score import CaseScore
from goldlog.projections.scoring.projectors import CaseScoresByRun, count_run_scores


class RunScoreCounter:
    """Computes `count_run_scores`, in less time if most cases are the objects of the previous call. Thread-safe."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._cases: Mapping[str, CaseScoresByRun] = frozendict()
        self._frequencies_by_run: dict[str, Counter[CaseScore]] = {}

    def count_scores(
        self, cases: frozendict[str, CaseScoresByRun], runs: Sequence[str]
    ) -> dict[str, Counter[CaseScore]]:
        """Return, for each of `runs`, the number of `cases` that have each score. Do not mutate the result."""
        with self._lock:
            old_cases, old_frequencies = self._cases, self._frequencies_by_run
            removed = [scores for case_id, scores in old_cases.items() if cases.get(case_id) is not scores]
            if 2 * len(removed) < len(old_cases) and old_frequencies.keys() >= set(runs):
                added = [scores for case_id, scores in cases.items() if old_cases.get(case_id) is not scores]
                removed_frequencies, added_frequencies = count_run_scores(removed, runs), count_run_scores(added, runs)
                frequencies = {run: old_frequencies[run].copy() for run in runs}
                for run, run_frequencies in frequencies.items():
                    run_frequencies.update(added_frequencies[run])
                    run_frequencies -= removed_frequencies[run]
            else:
                frequencies = count_run_scores(cases.values(), runs)
            self._cases, self._frequencies_by_run = cases, frequencies
            return frequencies
