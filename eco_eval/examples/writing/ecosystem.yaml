# Drafts replies to complaints. No one reply is right, so an LLM judges whether a change makes them better or worse.
# Set JUDGE_API_KEY to an OpenAI key, or name another model under `judge`. The cases are model-written.
name: writing
version: v1
target: {python: "app:reply"}
serving:
  style: helpful  # `curt` keeps to the length, and is refused only because the judge prefers the champion's replies
evaluation:
  golden_set: cases.jsonl
  smoke_set: smoke.jsonl
  replicates: 1
  judge: {model: gpt-4.1-mini, api_key_env: JUDGE_API_KEY}
  metrics:
    - {id: brief, scorer: regex, pattern: '(?s).{1,300}', full_match: true}  # something that needs no baseline
    - {id: better, scorer: preference, criteria: [Says what happens next., Is courteous and specific.]}
promotion: {quality: brief}
