description: A judge rates an answer and a baseline from 0 to 100 for relevance, and the higher one wins.
inputs:
  question:
    type: string
    description: What the app was asked.
  answer:
    type: string
    description: What the app answered.
  baseline_answer:
    type: string
    description: The answer to beat, such as that of another variant.
outputs:
  relevance_score:
    type: double
    reference: ${verdict.output.score}
    direction: higher
  baseline_score:
    type: double
    reference: ${baseline_verdict.output.score}
  win:
    type: int
    reference: ${compare.output.win}
    direction: higher
  reasoning:
    type: string
    reference: ${compare.output.reasoning}
nodes:
# Each answer is judged alone, because judges favour whichever of two they read first.
- name: judge
  type: llm
  source:
    type: code
    path: judge.jinja2
  inputs:
    temperature: 0
    question: ${inputs.question}
    answer: ${inputs.answer}
  connection: openai
  api: chat
- name: baseline_judge
  type: llm
  source:
    type: code
    path: judge.jinja2
  inputs:
    temperature: 0
    question: ${inputs.question}
    answer: ${inputs.baseline_answer}
  connection: openai
  api: chat
- name: verdict
  type: python
  source:
    type: package
    tool: evalog.flows.judging.read_rating
  inputs:
    reply: ${judge.output}
    lowest: 0
    highest: 100
- name: baseline_verdict
  type: python
  source:
    type: package
    tool: evalog.flows.judging.read_rating
  inputs:
    reply: ${baseline_judge.output}
    lowest: 0
    highest: 100
- name: compare
  type: python
  source:
    type: code
    path: compare.py
  inputs:
    answer: ${verdict.output}
    baseline: ${baseline_verdict.output}
- name: aggregate
  type: python
  source:
    type: package
    tool: evalog.flows.judging.log_mean
  inputs:
    name: relevance_score
    scores: ${verdict.output.score}
  aggregation: true
- name: aggregate_baseline
  type: python
  source:
    type: package
    tool: evalog.flows.judging.log_mean
  inputs:
    name: baseline_score
    scores: ${baseline_verdict.output.score}
  aggregation: true
- name: aggregate_wins
  type: python
  source:
    type: package
    tool: evalog.flows.judging.log_mean
  inputs:
    name: win_rate
    scores: ${compare.output.win}
  aggregation: true
