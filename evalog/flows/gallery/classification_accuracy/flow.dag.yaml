description: Whether the predicted label is the right one, ignoring case.
inputs:
  groundtruth:
    type: string
    description: The right label.
  prediction:
    type: string
    description: The label that the app chose.
outputs:
  grade:
    type: string
    reference: ${grade.output.grade}
  accuracy:
    type: int
    reference: ${grade.output.score}
    direction: higher
nodes:
- name: grade
  type: python
  source:
    type: code
    path: grade.py
  inputs:
    groundtruth: ${inputs.groundtruth}
    prediction: ${inputs.prediction}
- name: aggregate
  type: python
  source:
    type: package
    tool: evalog.flows.judging.log_mean
  inputs:
    name: accuracy
    scores: ${grade.output.score}
  aggregation: true
