"""A small sample of random histories, held to the model. slow/test_histories.py has many more, and real ones."""

from histories.search import share_verified
from histories.simulated import simulate


def test_the_verifier_agrees_with_the_model():
    assert share_verified(simulate, range(40)) > 0.2
