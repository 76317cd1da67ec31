"""Takes secrets out of text before it is signed or stored. A log cannot forget, so this errs on hiding.

Each finder returns the spans that it would hide, and `Redactor` masks them all at once.

| File | Job |
|---|---|
| redactor.py | `Redactor`, for text, bytes, argument lists and JSON |
| search.py | runs the finders on a text, without its colours, and again without its escapes |
| shapes.py, vendors.py, private_keys.py | find secrets that are known by their own text |
| settings.py, layouts.py | find the value of a secret-looking name, in `name=value` and in other layouts |
| commands.py | finds passwords that are known by the program that is given them |
| names.py | says which names hold secrets |
| values.py | says where a value ends, and which values are no secrets |
| keywords.py | looks for keywords quickly |
| streams.py | cuts a long text into pieces that can be redacted one by one |

Three things hold for every finder. Its time is linear in the text. It compiles no pattern until the text holds one of
its keywords, since a hook's process is started for each event. And it leaves the command after a secret in view.
"""

from attest.collect.redact.redactor import Redactor
from attest.collect.redact.search import without_colours
from attest.collect.redact.streams import whole_lines

__all__ = ["Redactor", "whole_lines", "without_colours"]
