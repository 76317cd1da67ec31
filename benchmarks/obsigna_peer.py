"""Runs in the peers' environment: `store DIRECTORY COUNT` or `verify DIRECTORY COUNT` prints receipts a second."""

import os
import sys
import time

import obsigna

work, directory, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
keys, chain, previous = obsigna.generate_key_pair(), [], None
store = obsigna.open_store(f"{directory}/{os.urandom(8).hex()}.db") if work == "store" else None
began = time.perf_counter()
for number in range(1, count + 1):
    given = obsigna.CreateReceiptInput(
        issuer=obsigna.Issuer(id="did:agent:bench"),
        principal=obsigna.Principal(id="did:user:bench"),
        action=obsigna.ActionInput(type="filesystem.file.read", risk_level="low"),
        outcome=obsigna.Outcome(status="success"),
        chain=obsigna.Chain(sequence=number, previous_receipt_hash=previous, chain_id="chain"),
    )
    receipt = obsigna.sign_receipt(obsigna.create_receipt(given), keys.private_key, "did:agent:bench#key-1")
    previous = obsigna.hash_receipt(receipt)
    store.insert(receipt, previous) if store else chain.append(receipt)
if work == "verify":
    began = time.perf_counter()
    assert obsigna.verify_chain(chain, keys.public_key).valid
print(count / (time.perf_counter() - began))
