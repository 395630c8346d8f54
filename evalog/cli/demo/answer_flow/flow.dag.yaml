description: Answers a customer's question with the sample support bot, which needs no model.
inputs:
  question:
    type: string
    description: What the customer asked.
  release:
    type: int
    default: 2
    description: The release of the bot, 1 or 2.
outputs:
  answer:
    type: string
    reference: ${reply.output}
nodes:
- name: reply
  type: python
  source:
    type: code
    path: reply.py
  inputs:
    question: ${inputs.question}
    release: ${inputs.release}
