# Answers questions from a bicycle shop's help centre, in English and Spanish, or says that it cannot.
# The articles, the questions and their right answers are model-written and model-labelled.
name: support
version: v1
target: {python: "app:answer", interpreter: eco-eval}   # it borrows eco_eval's embedder
serving:
  keyword_weight: 0.2  # 1 searches by keywords alone, and 0 by meaning alone
  top_k: 3  # articles retrieved
  min_confidence: 0.3  # below this it abstains
  answer_with: best  # `opening` gives each article's first sentence, which is grounded but mostly wrong
  add_offer: false  # true adds a promise that no article makes
inputs: {question: string}
watch: [articles.jsonl]
evaluation:
  golden_set: cases.jsonl
  smoke_set: smoke.jsonl
  concurrency: 1  # the search runs on this machine, so more calls at once would only queue
  timeout: 900  # the first call downloads the embedding model and indexes the articles
  judge: {model: local}
  metrics:
    - {id: ragas, scorer: ragas}  # it brings correctness too, since the cases have answers
    - {id: right_article, scorer: retrieval_hit}
    - {id: article_rank, scorer: mrr}
    - {id: abstention, scorer: abstention}
  thresholds: {right_article: 0.6, faithfulness: 0.9}
  online:
    baseline_sample_rate: 0.1
    always_eval_when: [thumbs_down, abstained, {faithfulness_below: 0.8}]
monitoring:
  traffic: traffic/  # where the application writes, with eco_eval.recorder.Recorder
  reference: {days: 7}  # its first week counts as normal
