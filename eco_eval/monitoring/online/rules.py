"""Says which records are flagged. Those are scored and proposed as cases, whether or not they are sampled."""

from contextlib import suppress

from eco_eval.files.values import as_boolean
from eco_eval.monitoring.traffic.record import Record, RecordReader
from eco_eval.spec.monitoring import OnlineConfig

SCREENED = "faithfulness"


class FlagRules:
    """Applies the `always_eval_when` rules to a record."""

    def __init__(self, settings: OnlineConfig, reader: RecordReader) -> None:
        self._flags, self._limits = settings.flags, settings.limits
        self._screens = any(limit.field == SCREENED for limit in self._limits)
        self._reader = reader

    def needs_screening(self, record: Record) -> bool:
        """Whether a rule asks for a faithfulness that the record does not give."""
        return self._screens and self._number(record, SCREENED) is None

    def reasons(self, record: Record, faithfulness: float | None) -> list[str]:
        """The rules that the record meets. `faithfulness` is the screening's."""
        raised = self._reader.flags(record.row) if self._flags else set()
        met = [flag for flag in self._flags if flag.lower() in raised or self._is_true(record, flag)]
        for limit in self._limits:
            screened = limit.field == SCREENED and faithfulness is not None
            value = faithfulness if screened else self._number(record, limit.field)
            if value is not None and limit.crossed_by(value):
                met.append(str(limit))
        return met

    def _is_true(self, record: Record, flag: str) -> bool:
        built_in = {"thumbs_down": record.thumbs_down, "abstained": record.refused, "error": record.failed}
        if flag in built_in:
            return bool(built_in[flag])
        with suppress(ValueError):
            return (value := self._reader.value(record.row, flag)) is not None and as_boolean(value)
        return False

    def _number(self, record: Record, field: str) -> float | None:
        with suppress(ValueError):
            return record.retrieval_score if field == "retrieval_score" else self._reader.number(record.row, field)
        return None
