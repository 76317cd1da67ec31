"""Plays real histories with whichever attest this Python has: play_histories.py DIRECTORY SEEDS.

It takes the first SEEDS seeds, less those whose contract the first release cannot load. Each leaves its repository and
workspace in DIRECTORY/SEED. It prints, as JSON by seed, how attest differed from the model, or null.
"""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from histories.driver import Disagreement
from histories.generator import generate
from histories.real import RealDriver
from services import Web

directory, seeds = Path(sys.argv[1]), int(sys.argv[2])
found = {}
with Web() as web:
    for seed in range(seeds):
        history = generate(seed)
        if history.setup.has_new_keys:
            continue
        try:
            RealDriver(history.setup, directory / str(seed), web).play(history.steps, recover=False)
            found[seed] = None
        except Disagreement as disagreement:
            found[seed] = disagreement.kind
print(json.dumps(found))
