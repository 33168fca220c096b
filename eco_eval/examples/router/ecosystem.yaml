# Sends each turn of a clothes shop's assistant to one of five lanes. Compare its modes with `eco-eval routing`.
# The training turns, the cases and their lanes are model-written and model-labelled.
# Two services are newer than the classifier: all about Threadbox belongs in care, and all about Rewear in answers.
name: router
version: v1
target: {python: "app:route", interpreter: eco-eval}   # it borrows eco_eval's embedder
serving:
  rules: rules.yaml  # what always escalates, and each lane's cue words
  turns: turns.yaml  # what the classifier learns from
  embeddings: multilingual  # or english, which never loads the larger model, or null for words alone
  min_confidence: 0.0  # below this a turn goes to the fallback lane
  fallback: answers
  tie_margin: 0.3  # a turn is ambiguous when its two likeliest lanes are this close
  tie_break: null  # the LLM that settles ambiguous turns
  prompt: {file: prompt.txt}  # what that LLM is told. Its hints are followed first, and `optimize` searches for them
inputs: {query: string}
watch: [rules.yaml, turns.yaml]
evaluation:
  golden_set: cases.jsonl
  smoke_set: smoke.jsonl
  concurrency: 1  # the classifier runs on this machine, so more calls at once would only queue
  timeout: 900  # the first call downloads the embedding model and fits the classifier
  metrics:
    - {id: accuracy, scorer: categorical, field: lane}
    - {id: escalation_precision, scorer: categorical, field: lane, precision_of: escalation}
    - {id: escalation_recall, scorer: categorical, field: lane, recall_of: escalation}
  thresholds: {accuracy: 0.7, escalation_precision: 1.0, escalation_recall: 0.8}
promotion: {quality: accuracy, production: 0.7}
optimize:
  proposer: {python: "proposer:propose"}  # or an LLM: {model: NAME, base_url: URL}
  rounds: 2
  proposals: 3
routing:
  modes:
    words: {embeddings: null}
    embeddings: {}
    # llm:
    #   tie_break: {model: "llama3.1:8b", base_url: "http://localhost:11434/v1", price: {input: 0.05, output: 0.08}}
