"""Dagster wiring: assets, checks, jobs, sensors, schedules and resources."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "build": ["EcosystemComponent", "build_definitions"],
        "resources": ["StoreResource", "TrackingResource"],
    },
)
