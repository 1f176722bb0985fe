from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from onelook.core.options import SynthOptions

_DEFAULTS = SynthOptions()


def synth(
    *,
    sprites: Path,
    backgrounds: Path,
    out: Path,
    options: Annotated[SynthOptions, Parameter(name="*")] = _DEFAULTS,
) -> None:
    """Make a labelled dataset by pasting transparent sprites on backgrounds.

    Parameters
    ----------
    sprites
        A folder with a subfolder of transparent pictures for each class.
    backgrounds
        A folder of pictures without the objects.
    out
        A new folder.
    """
    import onelook
    from onelook.api.console import log, show_messages
    from onelook.data.synth.generate import synthesise

    show_messages()
    for note in synthesise(sprites, backgrounds, out, options):
        log.warning(note)
    print(onelook.load_dataset(out).headline())
