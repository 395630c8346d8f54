description: A judge rates from 1 to 5 how well the answer is written.
inputs:
  question:
    type: string
    description: What the app was asked.
    optional: true
  answer:
    type: string
    description: What the app answered.
outputs:
  fluency:
    type: double
    reference: ${verdict.output.score}
    direction: higher
  reasoning:
    type: string
    reference: ${verdict.output.reasoning}
nodes:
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
- name: verdict
  type: python
  source:
    type: package
    tool: evalog.flows.judging.read_rating
  inputs:
    reply: ${judge.output}
- name: aggregate
  type: python
  source:
    type: package
    tool: evalog.flows.judging.log_mean
  inputs:
    name: gpt_fluency
    scores: ${verdict.output.score}
    pass_above: 3
  aggregation: true
