# Approves or declines a loan by a points policy, cites the clauses that it used, and refers incomplete applications.
# The policy, the applicants and their right decisions are model-written and model-labelled.
name: credit
version: v1
target: {python: "app:decide"}
serving:
  policy: {file: policy.yaml}
  max_risk: 4  # the most risk points that are still approved
inputs: {applicant: object}
evaluation:
  golden_set: cases.jsonl
  smoke_set: smoke.jsonl
  replicates: auto  # as few calls as the verdict needs; or a number
  metrics:
    # Approving a bad loan costs five times as much as declining a good one.
    - {id: decision_acc, scorer: categorical, field: decision, cost_weights: {false_approve: 5, false_decline: 1}}
    - {id: evidence_faithful, scorer: citation_resolves, field: "*"}
    - {id: abstention, scorer: abstention}
  thresholds: {decision_acc: 0.9, evidence_faithful: 1.0, abstention: 1.0}
promotion: {quality: decision_acc}
