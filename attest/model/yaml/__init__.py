"""Strict YAML for contracts and trust files, with a line number for each error.

`parser` turns the text into nodes that keep their lines, and refuses what two readers might take differently. `typed`
converts those nodes into a struct, by the types of its fields. Callers use only `typed.YamlDocument`.
"""
