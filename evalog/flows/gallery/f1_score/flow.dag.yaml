description: The overlap from 0 to 1 between the words of the answer and of the ground truth.
inputs:
  answer:
    type: string
    description: What the app answered.
  ground_truth:
    type: string
    description: The right answer.
outputs:
  f1_score:
    type: double
    reference: ${overlap.output}
    direction: higher
nodes:
- name: overlap
  type: python
  source:
    type: code
    path: overlap.py
  inputs:
    answer: ${inputs.answer}
    ground_truth: ${inputs.ground_truth}
- name: aggregate
  type: python
  source:
    type: package
    tool: evalog.flows.judging.log_mean
  inputs:
    name: f1_score
    scores: ${overlap.output}
  aggregation: true
