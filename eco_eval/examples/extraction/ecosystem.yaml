# Reads orders for office furniture out of customers' messages.
# The messages and their orders are model-written and model-labelled.
name: extraction
version: v1
target: {python: "app:extract"}
serving:
  any_product: false  # true finds products that are not in the catalogue, and invents items such as "3 days"
evaluation:
  golden_set: cases.jsonl
  smoke_set: smoke.jsonl
  replicates: auto
  metrics:
    - {id: order, scorer: extraction, field: order}
  thresholds: {order: 0.88}
promotion: {quality: order}
