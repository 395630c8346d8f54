description: A judge says whether the answer keeps every guideline (1) or not (0).
inputs:
  question:
    type: string
    description: What the app was asked.
    optional: true
  answer:
    type: string
    description: What the app answered.
  guidelines:
    type: object
    description: One rule, a list of rules, or named groups of rules.
outputs:
  guidelines:
    type: int
    reference: ${verdict.output.score}
    direction: higher
  reasoning:
    type: string
    reference: ${verdict.output.reasoning}
nodes:
- name: rules
  type: python
  source:
    type: code
    path: list_rules.py
  inputs:
    guidelines: ${inputs.guidelines}
- name: judge
  type: llm
  source:
    type: code
    path: judge.jinja2
  inputs:
    temperature: 0
    question: ${inputs.question}
    answer: ${inputs.answer}
    guidelines: ${rules.output}
  connection: openai
  api: chat
- name: verdict
  type: python
  source:
    type: package
    tool: evalog.flows.judging.read_yes_no
  inputs:
    reply: ${judge.output}
- name: aggregate
  type: python
  source:
    type: package
    tool: evalog.flows.judging.log_mean
  inputs:
    name: guidelines
    scores: ${verdict.output.score}
  aggregation: true
