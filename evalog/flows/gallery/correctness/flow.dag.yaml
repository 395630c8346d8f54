description: A judge says whether the answer agrees with the expected facts or response (1) or not (0).
inputs:
  question:
    type: string
    description: What the app was asked.
  answer:
    type: string
    description: What the app answered.
  expected_facts:
    type: list
    description: Facts that a right answer states.
    optional: true
  expected_response:
    type: string
    description: A right answer.
    optional: true
outputs:
  correctness:
    type: int
    reference: ${verdict.output.score}
    direction: higher
  reasoning:
    type: string
    reference: ${verdict.output.reasoning}
nodes:
- name: has_truth
  type: python
  source:
    type: code
    path: has_truth.py
  inputs:
    expected_facts: ${inputs.expected_facts}
    expected_response: ${inputs.expected_response}
- name: judge
  type: llm
  source:
    type: code
    path: judge.jinja2
  inputs:
    temperature: 0
    question: ${inputs.question}
    answer: ${inputs.answer}
    expected_facts: ${inputs.expected_facts}
    expected_response: ${inputs.expected_response}
  connection: openai
  api: chat
  activate:
    when: ${has_truth.output}
    is: true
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
    name: correctness
    scores: ${verdict.output.score}
  aggregation: true
