"""Commands that record annotations: labels, judgments and scores, each by one actor on one case."""

from msgspec import structs

from goldlog.projections.domain.events import (
    Annotation,
    ClaimsJudged,
    DimensionScored,
    FindingLabeled,
    MatchJudged,
    ReviewRecorded,
)
from goldlog.projections.domain.model import (
    Bug,
    Finding,
    LabelValue,
    Location,
    MatchVerdict,
    Name,
    Text,
    derive_bug_from_claim,
)
from goldlog.projections.domain.rubric import Proportion, Rules, apply_metric_rules
from goldlog.projections.errors import Forbidden, Refused, create_not_found_error
from goldlog.projections.scoring.path_resolution import PathResolver
from goldlog.projections.scoring.scorer import Scorer
from goldlog.projections.state.case import CaseState
from goldlog.projections.text import format_list
from goldlog.service.commands.base import Command
from goldlog.service.commands.cases import reject_attack_case, replace_bugs
from goldlog.service.commands.derived_bugs import get_label_derived_bugs, sync_label_derived_bugs
from goldlog.service.commands.normalization import normalize_location
from goldlog.service.commands.retractions import was_retracted_by_import
from goldlog.service.commands.reviews import skip_unknown_case
from goldlog.service.commands.unit_of_work import UnitOfWork, require_rationale


class AnnotationCommand(Command, frozen=True, kw_only=True):
    """A command that records one annotation on one case."""

    case: Name
    rationale: Text = ""
    ruling: bool = False
    """Whether this is an adjudicator's ruling, which resolves a dispute."""
    model: Name = ""
    """The model to record as the actor, if a model produced the annotation."""
    prompt_hash: Name = ""

    def handle_write(self, unit_of_work: UnitOfWork) -> None:
        if self.ruling:
            unit_of_work.caller.require_role("adjudicator", "A ruling")
            self._require_person(unit_of_work, "make a ruling")
        if not self.model and unit_of_work.caller.kind == "person":
            unit_of_work.caller.require_role("labeler", "An annotation by a person")
        if not skip_unknown_case(unit_of_work, self.case):
            self.apply_to_case(unit_of_work, self.load_case(unit_of_work))

    def load_case(self, unit_of_work: UnitOfWork) -> CaseState:
        """Return a state of the command's case with every event that `apply_to_case` reads."""
        return unit_of_work.get_case(self.case)

    def apply_to_case(self, unit_of_work: UnitOfWork, case: CaseState) -> None:
        """Validate the command against `case`, and record its annotation."""
        raise NotImplementedError

    def record_annotation(self, unit_of_work: UnitOfWork, case: CaseState, annotation: Annotation) -> bool:
        """Record `annotation`. Return False if it equals the current one, or re-imports a manually changed one."""
        (actor, actor_kind), options = unit_of_work.resolve_actor(self.model), unit_of_work.import_options
        if not options:
            require_rationale(annotation.rationale)
        current = case.get_current_annotation(actor, annotation)
        if current and (current.actor_kind, actor_kind) == ("person", "model"):
            message = f"The model name {actor!r} belongs to a person who annotated this item in case {case.id}."
            raise Refused("name_taken", f"{message} Use another model name.")
        if current and current.actor_kind == actor_kind and _is_duplicate(annotation, current.body):
            return False
        if options and (current or case.retracted_positions) and not options.overwrite:
            history = case.iter_annotation_history(actor, annotation)
            last_imported = next((event for event in history if event.imported), None)
            if (
                last_imported
                and _is_duplicate(annotation, last_imported.body)
                and (
                    (current and not current.imported)
                    or not was_retracted_by_import(unit_of_work, case, last_imported.position)
                )
            ):
                unit_of_work.add_warning(
                    "Labels or judgments changed manually since the last import are kept, in", case.id
                )
                return False
        # The import's rationale is the importer's text, so it is never attributed to a model.
        if not annotation.rationale.strip() and not self.model:
            annotation = structs.replace(annotation, rationale=require_rationale(options.why if options else ""))
        unit_of_work.record_event(case, annotation, model=self.model)
        if annotation.ruling:
            _warn_of_conflicting_rulings(unit_of_work, case, actor, annotation)
        return True

    def _require_person(self, unit_of_work: UnitOfWork, action: str) -> None:
        actor, actor_kind = unit_of_work.resolve_actor(self.model)
        if actor_kind == "model":
            raise Forbidden("not_a_person", f"Only a person may {action}, and actor {actor!r} is a model.")


class ReviewAnnotationCommand(AnnotationCommand, frozen=True, kw_only=True):
    """A command that annotates the review of `run`, and does not depend on other runs."""

    run: Name

    def load_case(self, unit_of_work: UnitOfWork) -> CaseState:
        case = unit_of_work.get_case_for_run(self.case, self.run)
        return case if self.run in case.reviews else unit_of_work.get_case(self.case)  # The error lists every run.


class Label(ReviewAnnotationCommand, frozen=True, kw_only=True, tag="label"):
    """Label a finding as valid, plausible or invalid."""

    route = "labels"
    role = "labeler"

    finding: Name
    label: LabelValue

    def load_case(self, unit_of_work: UnitOfWork) -> CaseState:
        if unit_of_work.dataset.labels_can_add_bugs:  # Such a bug depends on the labels and judgments of every run.
            return unit_of_work.get_case(self.case)
        return ReviewAnnotationCommand.load_case(self, unit_of_work)

    def apply_to_case(self, unit_of_work: UnitOfWork, case: CaseState) -> None:
        review = get_completed_review(case, self.run)
        self.label_finding(unit_of_work, case, review, get_finding(review, self.finding))

    def label_finding(
        self, unit_of_work: UnitOfWork, case: CaseState, review: ReviewRecorded, finding: Finding
    ) -> None:
        """Record the label on `finding` of `review`, which are those that the command names."""
        derived_bug = None
        if _can_add_bug(unit_of_work, case, self) and (location := finding.location) and location.line:
            scored_review = Scorer(case, unit_of_work.rubric_context).score_review(self.run)
            finding_index = review.review.findings.index(finding)
            is_matched = scored_review and scored_review.finding_outcomes[finding_index] in ("matched", "below_floor")
            if not is_matched or any(bug.claim == finding.claim for bug in case.own_record.facts.bugs):
                derived_bug = derive_bug_from_claim(finding.claim, _resolve_location(case, location), finding.category)
        annotation = FindingLabeled(
            run=self.run,
            attempt=review.attempt,
            finding=finding.id,
            fingerprint=finding.fingerprint,
            title=finding.title,
            label=self.label,
            adds=derived_bug,
            rationale=self.rationale,
            ruling=self.ruling,
            prompt_hash=self.prompt_hash,
        )
        _record_label(unit_of_work, case, self, annotation)


class LabelClaim(AnnotationCommand, frozen=True, kw_only=True, tag="label_claim"):
    """Label a claim that belongs to no review. Findings inherit the label. With a location, `valid` may add a bug."""

    route = "claim-labels"
    role = "labeler"

    fingerprint: Name
    title: Text
    label: LabelValue
    location: Location | None = None
    category: Name = ""

    def apply_to_case(self, unit_of_work: UnitOfWork, case: CaseState) -> None:
        derived_bug = None
        if _can_add_bug(unit_of_work, case, self) and self.location and self.location.line:
            claim = (self.fingerprint, self.title)
            derived_bug = derive_bug_from_claim(claim, normalize_location(self.location), self.category)
        annotation = FindingLabeled(
            fingerprint=self.fingerprint,
            title=self.title,
            label=self.label,
            adds=derived_bug,
            rationale=self.rationale,
            ruling=self.ruling,
            prompt_hash=self.prompt_hash,
        )
        _record_label(unit_of_work, case, self, annotation)


class Match(ReviewAnnotationCommand, frozen=True, kw_only=True, tag="match"):
    """Judge whether a finding matches a bug. With no `finding`, judge all the review's other findings `different`."""

    route = "judgments"
    role = "runner"

    bug: Name
    verdict: MatchVerdict
    finding: Name = ""
    also: bool = False
    """Add the finding's location to the bug, if it is outside the window."""

    def apply_to_case(self, unit_of_work: UnitOfWork, case: CaseState) -> None:
        review, bugs = get_completed_review(case, self.run), case.record.facts.bugs
        bug = next((bug for bug in bugs if bug.id == self.bug), None)
        if bug is None:
            hint = f"`goldlog case {case.id}` shows them."
            raise create_not_found_error("bug", self.bug, (bug.id for bug in bugs), hint)
        finding = get_finding(review, self.finding) if self.finding else Finding(title="")
        if self.verdict != "different":
            if not self.finding:
                raise Refused("needs_finding", f"The verdict {self.verdict!r} requires a finding. Pass a finding id.")
            if not unit_of_work.import_options and unit_of_work.resolve_actor(self.model)[1] == "person":
                self._ensure_within_window(unit_of_work, case, finding, bug)
        annotation = MatchJudged(
            run=self.run,
            attempt=review.attempt,
            finding=finding.id,
            fingerprint=finding.fingerprint,
            title=finding.title,
            bug=bug.id,
            bug_digest=bug.digest,
            verdict=self.verdict,
            rationale=self.rationale,
            ruling=self.ruling,
            prompt_hash=self.prompt_hash,
        )
        self.record_annotation(unit_of_work, case, annotation)

    def _ensure_within_window(self, unit_of_work: UnitOfWork, case: CaseState, finding: Finding, bug: Bug) -> None:
        """If `finding` is outside the window of `bug`, add its location to the bug (with `also`) or raise `Refused`.

        The scorer would otherwise ignore the judgment. It is accepted if a named metric's window includes `finding`.
        """
        bugs, rules = case.record.facts.bugs, unit_of_work.rules

        def is_near(scoring_rules: Rules) -> bool:
            scorer = Scorer(case, structs.replace(unit_of_work.rubric_context, rules=scoring_rules))
            return bugs.index(bug) in scorer.matcher.find_nearby_bugs(finding)

        if is_near(rules):
            return
        if not (self.also and finding.location):
            if names := [metric.name for metric in rules.metrics if is_near(apply_metric_rules(rules, metric))]:
                unit_of_work.add_warning(
                    f"A judgment outside window = {rules.window} counts only in {format_list(names)}, in", case.id
                )
                return
            hint = " --also adds its location to the bug." if finding.location else ""
            raise Refused(
                "outside_window",
                f"Finding {finding.id} ({finding.location or 'no location'}) is not near bug {bug.id} "
                f"({', '.join(map(str, bug.locations))}) under window = {unit_of_work.rules.window}.{hint}",
            )
        unit_of_work.caller.require_role("adjudicator", "Adding a location to a bug")
        reject_attack_case(case)
        extended_bug = structs.replace(bug, locations=(*bug.locations, _resolve_location(case, finding.location)))
        new_bugs = tuple(extended_bug if old_bug is bug else old_bug for old_bug in bugs)
        replace_bugs(unit_of_work, case, new_bugs, self.rationale)


class MatchClaims(AnnotationCommand, frozen=True, kw_only=True, tag="match_claims"):
    """Judge whether two titles on the same code are one claim. If so, each inherits the annotations of the other."""

    route = "claim-judgments"
    role = "runner"

    fingerprint: Name
    title: Text
    other: Text
    same: bool

    def apply_to_case(self, unit_of_work: UnitOfWork, case: CaseState) -> None:
        if self.title == self.other:
            raise Refused("same_title", f"`title` and `other` are both {self.title[:60]!r}. Pass two different titles.")
        title, other_title = sorted((self.title, self.other))
        annotation = ClaimsJudged(
            fingerprint=self.fingerprint,
            title=title,
            other=other_title,
            same=self.same,
            rationale=self.rationale,
            ruling=self.ruling,
            prompt_hash=self.prompt_hash,
        )
        self.record_annotation(unit_of_work, case, annotation)


class Score(ReviewAnnotationCommand, frozen=True, kw_only=True, tag="score"):
    """Record a person's score, from 0 to 1, for one review on a manual dimension."""

    route = "scores"
    role = "labeler"

    dimension: Name
    score: Proportion

    def apply_to_case(self, unit_of_work: UnitOfWork, case: CaseState) -> None:
        self._require_person(unit_of_work, "score a manual dimension")
        manual_ids = [dimension.id for dimension in unit_of_work.rules.dimensions if dimension.method == "manual"]
        if self.dimension not in manual_ids:
            advice = "" if manual_ids else "Publish a rubric that has one, such as the preset river."
            raise create_not_found_error("manual dimension", self.dimension, manual_ids, advice)
        attempt = get_completed_review(case, self.run).attempt
        annotation = DimensionScored(
            run=self.run, attempt=attempt, dimension=self.dimension, score=self.score, rationale=self.rationale
        )
        self.record_annotation(unit_of_work, case, annotation)


def get_completed_review(case: CaseState, run: str) -> ReviewRecorded:
    """Return the review of `case` by `run`. Raise if there is none, or if its status is not `reviewed`."""
    if run not in case.reviews:
        hint = f"(These are the runs that have a review of case {case.id}.)"
        raise create_not_found_error("run", run, case.reviews, hint)
    review = case.reviews[run].body
    if review.review.status != "reviewed":
        message = f"The review of case {case.id} by {run} is {review.review.status}."
        raise Refused("not_reviewed", f"{message} Record a completed review before annotating it.")
    return review


def get_finding(review: ReviewRecorded, finding_id: str) -> Finding:
    """Return the finding of `review` with `finding_id`, or raise `NotFound`."""
    for finding in review.review.findings:
        if finding.id == finding_id:
            return finding
    raise create_not_found_error("finding", finding_id, (finding.id for finding in review.review.findings))


def _resolve_location(case: CaseState, location: Location) -> Location:
    """Return a finding's `location` with the path that `case` has for its file, so that other runs can match it."""
    path_resolver = PathResolver(case.record.facts, case.record.description.diff)
    return structs.replace(location, path=path_resolver.resolve_path(location.path))


def _is_duplicate(annotation: Annotation, previous: Annotation) -> bool:
    """Return whether `annotation` equals `previous`. A blank rationale in `annotation` equals any rationale."""
    if not annotation.rationale.strip():
        previous = structs.replace(previous, rationale=annotation.rationale)
    return annotation == previous


def _can_add_bug(unit_of_work: UnitOfWork, case: CaseState, command: Label | LabelClaim) -> bool:
    return (
        command.label == "valid"
        and unit_of_work.rules.valid_becomes_bug
        and unit_of_work.caller.has_role("adjudicator")
        and unit_of_work.resolve_actor(command.model)[1] == "person"
        and not case.own_record.description.attack
    )


def _record_label(unit_of_work: UnitOfWork, case: CaseState, command: AnnotationCommand, label: FindingLabeled) -> None:
    """Record `label`, and update the bugs that are derived from labels."""
    previous_bugs = get_label_derived_bugs(unit_of_work, case, label) if case.bug_adding_claims else {}
    if command.record_annotation(unit_of_work, case, label) and case.bug_adding_claims:
        sync_label_derived_bugs(unit_of_work, case, label, previous_bugs)


def _warn_of_conflicting_rulings(unit_of_work: UnitOfWork, case: CaseState, actor: str, ruling: Annotation) -> None:
    index, subject, annotator_key = case.get_index_entry(actor, ruling)
    for other_key, event in index[subject].items():
        is_same_item = other_key[1:] == annotator_key[1:]
        if event.body.ruling and is_same_item and _get_values(event.body) != _get_values(ruling):
            unit_of_work.add_warning(
                "Another ruling differs, so the item is disputed until one is changed "
                "or retracted with `goldlog retract`",
                f"#{event.position} by {other_key[0]}",
            )


def _get_values(annotation: Annotation) -> list[object]:
    """Return the `label`, `verdict` and `same` fields of `annotation`, with None for those that it lacks."""
    return [getattr(annotation, field_name, None) for field_name in ("label", "verdict", "same")]
