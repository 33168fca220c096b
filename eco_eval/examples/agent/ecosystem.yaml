# A shop agent that looks up, refunds and cancels orders over several turns. Rules stand in for its model, so it needs
# no key. The customers, their orders and what is expected are model-written and model-labelled.
name: agent
version: v1
target: {python: "app:reply"}
serving:
  refund: paid  # change it to list_price, and the agent refunds too much for discounted orders
  return_days: 30
evaluation:
  golden_set: cases.jsonl
  smoke_set: smoke.jsonl
  replicates: auto  # as few calls as the verdict needs; or a number
  metrics:
    # The agent may look things up as it likes. What it changes must be exactly what was expected.
    - {scorer: trajectory, match: unordered, tools: [refund, "cancel_*"], forbidden: ["delete_*"], failed_when: "^Error"}
    - {id: end_state, scorer: json_match, field: state}
    - {id: reply, scorer: contains}
  thresholds: {trajectory: 0.95, end_state: 0.95, reply: 0.9, steps: 3}
  pass_k_thresholds: {trajectory: {3: 0.9}}
promotion: {quality: trajectory}
