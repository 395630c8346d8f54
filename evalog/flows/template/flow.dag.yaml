description: Scores each line, then sums the scores up as a metric.
inputs:
  groundtruth:
    type: string
    description: The right answer.
  prediction:
    type: string
    description: The answer to judge.
outputs:
  score:
    type: double
    reference: ${line_process.output}
    direction: higher
nodes:
- name: line_process
  type: python
  source:
    type: code
    path: line_process.py
  inputs:
    groundtruth: ${inputs.groundtruth}
    prediction: ${inputs.prediction}
- name: aggregate
  type: python
  source:
    type: code
    path: aggregate.py
  inputs:
    scores: ${line_process.output}
  aggregation: true
