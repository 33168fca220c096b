"""Turns flagged records into proposed cases. Everything in them is masked before it is kept."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec

from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.files.plain_text import folded
from eco_eval.golden.case import Case
from eco_eval.monitoring.drafts import CaseShape
from eco_eval.monitoring.masking import Masker
from eco_eval.monitoring.records import Proposal
from eco_eval.monitoring.traffic.record import Record
from eco_eval.scorers.base import Score
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store.digest import digest
from eco_eval.transcript import Transcript
from eco_eval.transcript.output import readable_transcript

_SENTENCE_MARKS = re.compile(r"[?!¿¡。？！，、]|[.,;:](?!\w)")


class CaseProposer:
    """Makes a masked proposal from a flagged record."""

    def __init__(self, ecosystem: Ecosystem, masker: Masker) -> None:
        self._ecosystem, self._masker = ecosystem, masker

    def proposal(
        self, record: Record, output: dict[str, Any], reasons: list[str], scores: Mapping[str, Score]
    ) -> Proposal:
        transcript = readable_transcript(output) or Transcript()
        said = [message.text for message in transcript.messages if message.role == "user"]
        logged = [record.query, record.answer, said[:-1], self._inputs(record), self._outputs(output, transcript)]
        question, answer, earlier, inputs, outputs = self._masker.within(msgspec.to_builtins(logged, enc_hook=str))
        return Proposal(
            self._id([*earlier, question], inputs),
            question,
            answer,
            record.language,
            reasons,
            {record.day: 1},
            {name: score.value for name, score in scores.items() if score.value is not None},
            record.retrieval_score,
            bool(record.refused),
            inputs,
            earlier_turns=earlier,
            outputs=outputs,
        )

    def new_among(self, flagged: Iterable[Proposal]) -> Iterator[Proposal]:
        """Each of one day's proposals once, with its count, unless the golden set has that case already."""
        found: dict[str, Proposal] = {}
        for proposal in flagged:
            if (first := found.setdefault(proposal.id, proposal)) is not proposal:
                first.seen = {day: count + 1 for day, count in first.seen.items()}
                first.reasons = sorted({*first.reasons, *proposal.reasons})
        golden = set(map(self._case_id, self._shape.golden.cases)) if found else set()
        return (proposal for id, proposal in found.items() if id not in golden)

    @cached_property
    def _shape(self) -> CaseShape:
        return CaseShape(self._ecosystem)

    def _inputs(self, record: Record) -> dict[str, Any]:
        """A log may keep the system's inputs under `inputs`, or beside its own fields."""
        names = (name for name in self._shape.inputs if name != self._shape.question_field)
        return {name: record.row[name] for name in names if record.row.get(name) is not None} | record.inputs

    def _outputs(self, output: dict[str, Any], transcript: Transcript) -> dict[str, Any]:
        found = {key: lookup(output, path) for key, path in self._shape.compared.items() if path != "*"}
        if "trajectory" in found and output.get("messages"):
            made = (call for call in transcript.calls if not (call.failed or call.fault))
            found["trajectory"] = [{"name": call.name, "arguments": call.arguments or {}} for call in made]
        found.pop(self._shape.fields.reference_path, None)
        return {key: value for key, value in found.items() if value is not MISSING}

    def _case_id(self, case: Case) -> str:
        said = [turn.user for turn in case.conversation.turns] if case.conversation else []
        return self._id(said or [as_text(lookup(case.inputs, self._shape.question_field or ""))], case.inputs)

    def _id(self, said: Sequence[str], inputs: Mapping[str, Any]) -> str:
        """The same for questions that differ only in case, spaces and sentence marks, and have the same inputs."""
        field = self._shape.question_field
        text = "\n".join(folded(_SENTENCE_MARKS.sub(" ", each)) for each in said)
        others = {name: inputs[name] for name in self._shape.inputs if name in inputs and name != field}
        return digest([text if field else "", others] if others else text)[:10]
