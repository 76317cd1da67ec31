"""From what a user names to the digest that identifies it.

`resolve` reads each form of `--subject`. A directory goes to `worktree`, which fingerprints it and can watch it while a
command runs. In a git repository the digest is a tree id, which `staging` works out in a scratch index, by way of the
git program that `git` runs. Anywhere else it is a `dirhash`. `copying` writes out exactly the files that a fingerprint
covers, for a run in a clean copy. `touches` tells which files were written to meanwhile, and `scratch` keeps temporary
files out of the tree. `checkouts` lists a repository's linked worktrees.
"""
