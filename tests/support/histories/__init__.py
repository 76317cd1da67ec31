"""A model-based test: random histories of work, a model that knows what really happened, and two drivers.

`steps` has the words of a history, `generator` makes one from a seed, and `model` says what stands against exit 0.
`simulated` and `real` play a history and hold each verdict to the model. `search` tries many seeds.
"""
