"""Commands that record runs and their reviews."""

from goldlog.projections.domain.events import ReviewRecorded, RunRecorded
from goldlog.projections.domain.model import Attributes, Name, Review, Setup, Text
from goldlog.projections.domain.paths import parse_path
from goldlog.projections.errors import Conflict
from goldlog.projections.scoring.path_resolution import PathResolver
from goldlog.projections.state.case import CaseState
from goldlog.service.commands.base import Command
from goldlog.service.commands.fingerprints import separate_equal_snippets
from goldlog.service.commands.normalization import normalize_review
from goldlog.service.commands.reimports import is_same_review, loses_annotations
from goldlog.service.commands.unit_of_work import UnitOfWork, require_rationale
from goldlog.service.common.access import reject_unicode_equivalent_id, validate_name
from goldlog.service.common.timestamps import parse_timestamp


class RecordRun(Command, frozen=True, kw_only=True, tag="run"):
    """Record a run's setup. The first review of an unrecorded run also records the run, with only its id."""

    route = "runs"
    role = "runner"

    run: Name
    setup: Setup = Setup()
    attributes: Attributes = {}
    time: Name = ""

    def handle_write(self, unit_of_work: UnitOfWork) -> None:
        body = RunRecorded(run=validate_name(self.run, "A run id"), setup=self.setup, attributes=self.attributes)
        previous = unit_of_work.dataset.runs.get(self.run)
        if not previous:
            reject_unicode_equivalent_id("run", self.run, unit_of_work.dataset.runs.__contains__)
        if not previous or body not in (previous.body, RunRecorded(run=self.run)):
            unit_of_work.record_event(None, body, source_timestamp=self.time and parse_timestamp(self.time))


class RecordReview(Command, frozen=True, kw_only=True, tag="review"):
    """Record one run's review of one case. Replacing a completed review requires `replace` and a rationale."""

    route = "reviews"
    role = "runner"

    case: Name
    run: Name
    review: Review
    replace: bool = False
    rationale: Text = ""
    time: Name = ""
    fresh: bool = False
    """The review is from a new reviewer invocation, so it is recorded even if it equals the previous incomplete one."""
    earlier_reading: Review | None = None
    """The review that an earlier release read from the same file. If that is the stored review, it is no conflict."""

    def handle_write(self, unit_of_work: UnitOfWork) -> None:
        if skip_unknown_case(unit_of_work, self.case):
            return
        options = unit_of_work.import_options
        case = unit_of_work.get_case_for_run(
            self.case, self.run, "--skip-unknown skips such reviews." if options else ""
        )
        normalized_review = normalize_review(self.review)
        review = separate_equal_snippets(
            normalized_review, self.review.findings, lambda: unit_of_work.get_case(case.id)
        )
        attempt, is_replacement, rationale = 1, False, self.rationale
        if previous := case.reviews.get(self.run):
            is_new_attempt = self.fresh and review.status != "reviewed"
            if is_same_review(previous.body.review, normalized_review) and not is_new_attempt:
                return
            attempt, is_replacement = previous.body.attempt + 1, previous.body.replaced
            if previous.body.review.status == "reviewed":
                may_replace = self.replace or bool(options and options.replace)
                if self._keep_earlier_reading(unit_of_work, case, review, may_replace=may_replace):
                    return
                if not may_replace:
                    hint = "Use another run id, or replace it with --replace --why."
                    raise Conflict(
                        "review_exists", f"Run {self.run} has a different review of case {self.case}. {hint}"
                    )
                is_replacement, rationale = True, require_rationale(rationale or (options.why if options else ""))
        if self.run not in unit_of_work.dataset.runs:
            RecordRun(run=self.run, time=self.time).handle_write(unit_of_work)
        body = ReviewRecorded(
            run=self.run, review=review, attempt=attempt, replaced=is_replacement, rationale=rationale
        )
        unit_of_work.record_event(case, body, source_timestamp=self.time and parse_timestamp(self.time))
        _warn_of_ambiguous_paths(unit_of_work, case, review)

    def _keep_earlier_reading(
        self, unit_of_work: UnitOfWork, case: CaseState, review: Review, *, may_replace: bool
    ) -> bool:
        """Return True and warn if the stored review is `earlier_reading`, unless `review` safely replaces it."""
        stored_review = case.reviews[self.run].body.review
        if not (self.earlier_reading and is_same_review(stored_review, normalize_review(self.earlier_reading))):
            return False
        if loses_annotations(unit_of_work.get_case(case.id), self.run, review):
            hint = "Import under another --run for today's reading of the annotated reviews"
        elif may_replace:
            return False
        else:
            hint = "--replace --why records today's reading"
        unit_of_work.add_warning(f"Reviews are kept as an earlier release read them. {hint}, in", case.id)
        return True


def skip_unknown_case(unit_of_work: UnitOfWork, case_id: str) -> bool:
    """Return True and add a warning if `case_id` does not exist and the import has `skip_unknown` set."""
    options = unit_of_work.import_options
    if options and options.skip_unknown and not unit_of_work.find_case_revisions(case_id).revision_history:
        unit_of_work.add_warning("Skipped, since there is no such case", case_id)
        return True
    return False


def _warn_of_ambiguous_paths(unit_of_work: UnitOfWork, case: CaseState, review: Review) -> None:
    """Warn if a finding path and a bug path differ by a directory prefix, and may be one file or two."""
    record = case.record
    if not (bug_paths := {location.path for bug in record.facts.bugs for location in bug.locations}):
        return
    path_resolver = PathResolver(record.facts, record.description.diff)
    for finding_path in sorted({parse_path(finding.path).path for finding in review.findings} - bug_paths):
        for bug_path in sorted(bug_paths):
            if finding_path.endswith(f"/{bug_path}"):
                subject, other, option, prefix = "Findings", "bugs", "--root", finding_path.removesuffix(bug_path)
            elif bug_path.endswith(f"/{finding_path}"):
                subject, other, option, prefix = "Bugs", "findings", "--under", bug_path.removesuffix(finding_path)
            else:
                continue
            if path_resolver.compare_paths(finding_path, bug_path) == "ambiguous":
                unit_of_work.add_warning(
                    f"{subject} start with {prefix} and {other} do not, "
                    f"so a match needs a judgment or {option} {prefix}, in",
                    case.id,
                )
