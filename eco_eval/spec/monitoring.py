"""The `monitoring` and `evaluation.online` blocks."""

from eco_eval.spec.options import Options


class OnlineConfig(Options):
    enabled: bool = True


class MonitoringConfig(Options):
    traffic: str
