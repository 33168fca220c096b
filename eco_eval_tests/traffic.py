"""Made-up traffic whose records carry their own vectors, so that no model is needed."""

import json
from datetime import date, timedelta

import numpy as np

TOPICS = ["refund", "delivery", "password", "battery"]
CENTRES = 3 * np.eye(len(TOPICS), 12) + 1
FIRST = date(2025, 11, 1)
REFERENCE = {"from": FIRST, "to": FIRST + timedelta(2)}


def day(number):
    return FIRST + timedelta(number - 1)


def records(number, rows=200, *, new=0.0, drop=None, down=0.1, languages=("en", "es"), without=(), **fields):
    """Day `number`. A `new` share is about batteries and retrieves badly; `drop` lowers one language's scores."""
    rng, made = np.random.default_rng(number), []
    for index in range(rows):
        topic, language = 3 if index < new * rows else rng.integers(3), languages[index % len(languages)]
        record = {
            "id": f"{number}-{index}",
            "timestamp": f"{day(number)}T12:00:{index % 60:02}Z",
            "query": f"What about my {TOPICS[topic]}, item {index}?",
            "language": language,
            "answer": "It takes five days.",
            "abstained": bool(rng.random() < 0.05),
            "retrieval_score": round(rng.normal(0.7 - 0.4 * (topic == 3) - 0.2 * (language == drop), 0.1), 4),
            "confidence": round(rng.beta(6, 2), 4),
            "feedback": "down" if rng.random() < down else "up",
            "embedding": (CENTRES[topic] + rng.normal(size=12) / 2).round(3).tolist(),
        }
        made.append({name: value for name, value in (record | fields).items() if name not in without})
    return made


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def tripped(report):
    return [result.label for result in report.monitors if result.tripped]
