"""Which environment variables can change an answer, and how they are stored without their values."""

import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from eco_eval.dependencies.contents import ABSENT
from eco_eval.dependencies.files import ProjectFiles
from eco_eval.secrets import is_secret, without_secrets
from eco_eval.store.digest import digest

CHOOSE_A_MODEL = ("*_MODEL", "*_MODEL_ID", "*_MODEL_NAME", "*_BASE_URL", "*_API_BASE", "*_DEPLOYMENT", "OLLAMA_HOST")
"""What a library may read in a process that no worker watches."""
_MACHINES = re.compile(
    r"PATH|PATHEXT|HOME|(OLD)?PWD|TMPDIR|TMP|USER|USERNAME|USERPROFILE|LOGNAME|HOSTNAME|SHELL|SHLVL|_|PORT|CI"
    r"|SYSTEMROOT|(LOCAL)?APPDATA|DISPLAY|LANG|LC_(ALL|CTYPE|MESSAGES)|TERM(_PROGRAM\w*|INFO)?|COLUMNS|LINES|TTY_\w+"
    r"|(NO_|FORCE_|PYTHON_|PY_|CLI)COLORS?|COLORTERM|PAGER|EDITOR|PYTHON[A-Z]+|VIRTUAL_ENV(_PROMPT)?"
    r"|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_\w+|SSLKEYLOGFILE|\w+_CA_BUNDLE|\w*TELEMETRY\w*|DO_NOT_TRACK"
    r"|(\w+_)?LOG_?(LEVEL|FILE|DIR|PATH|FORMAT)|MLFLOW_DISABLE_\w+|MLFLOW_MODEL_CATALOG_URI"
    r"|KMP_(DUPLICATE_LIB_OK|INIT_AT_FORK)"  # importing scikit-learn sets these, also in our own process
    r"|GITHUB_(RUN_\w+|JOB|ACTOR|WORKSPACE|ACTIONS?|WORKFLOW|ENV|OUTPUT|STEP_SUMMARY|EVENT_\w+)|CI_(JOB|PIPELINE)_\w+"
    r"|(ECO_EVAL|DAGSTER|PYTEST|RUNNER|XDG|CONDA|UV|NPM|VSCODE|PYCHARM|JUPYTER|JPY)_\w+|SSH_(AUTH_SOCK|TTY|CLIENT)",
    re.IGNORECASE,
)
"""Where and how a program is run: the terminal, the network, the logs and the CI job."""


def values_of(name: str, variables: Mapping[str, str]) -> dict[str, str]:
    """A name with `*` in it stands for several."""
    names = [each for each in variables if fnmatchcase(each, name)] if "*" in name else [name]
    return {each: variables[each] for each in names if each in variables}


def is_the_machines(name: str) -> bool:
    """Outside Windows, TEMP is more likely a temperature."""
    return bool(_MACHINES.fullmatch(name)) or (name == "TEMP" and os.name == "nt")


class Hasher:
    """Gives the states of variables and of .env files. A rotated secret changes neither."""

    def __init__(self, project: ProjectFiles, salt: str) -> None:
        self._project, self._salt = project, salt

    def of_variable(self, name: str, values: Mapping[str, str]) -> str:
        """A secret that was missing may have meant a stub, so its arrival is a change."""
        return "secret" if name in values and is_secret(name, values[name]) else self._hash(values)

    def of_settings(self, values: Mapping[str, str]) -> str:
        states = ((key, self._hash({key: value})) for key, value in sorted(values.items()))
        return "\n".join(f"{state} {key}" for key, state in states if state != ABSENT)

    def _hash(self, variables: Mapping[str, str]) -> str:
        settings = {}
        for name, value in variables.items():
            if not is_the_machines(name) and (setting := without_secrets(name, value)) is not None:
                # A value may hold the path of the checkout.
                head, root, rest = setting.partition(self._project.checkout + os.sep)
                settings[name] = (head + self._project.name_of(root + rest) if root else setting).encode(
                    errors="replace"
                )
        return digest([self._salt, settings]) if settings else ABSENT
