"""What a painter's process imports: `composing`, without the help texts that matplotlib builds at import.

Nobody reads them there, and they take a third of the import. Import this in no other process.
"""

from importlib import import_module

from matplotlib import artist

for owner, name in ((artist, "kwdoc"), (artist.Artist, "_update_set_signature_and_docstring")):
    setattr(owner, name, lambda *_: "")
import_module(f"{__package__}.figure")
