name: starter
target: {python: "app:answer"}
serving: {fallback: general}  # what gets promoted: your model, prompt and settings
evaluation:
  golden_set: cases.jsonl
  smoke_set: smoke.jsonl
  replicates: auto  # as few calls as the verdict needs; or a number
  metrics:
    - {id: accuracy, scorer: categorical, field: answer}
  thresholds: {accuracy: 0.8}
variants: {fallback: [general, billing]}  # what `sweep` compares
promotion: {quality: accuracy}
