from pathlib import Path

from onelook.cli.parameters import READING, Reading


def split(
    data: Path,
    /,
    *,
    out: Path,
    val: float = 0.15,
    test: float = 0.15,
    seed: int = 0,
    reading: Reading = READING,
) -> None:
    """Split a dataset anew: stratified by class, with copies kept on one side.

    Parameters
    ----------
    data
        A folder of pictures and their labels, or its index file.
    out
        A new folder for train.txt, val.txt and test.txt. Other commands take it as DATA.
    val
        The share of pictures for validation.
    test
        The share of pictures for the final score.
    seed
        The same seed gives the same split.
    """
    from onelook.api.console import log
    from onelook.api.reading import open_decoded
    from onelook.cli.tables import print_table
    from onelook.core.files import fresh_folder
    from onelook.data.split import shares_of, split_samples
    from onelook.data.split_lists import write_split

    shares, folder = shares_of(val, test), fresh_folder(out, "split")
    dataset, fingerprints = open_decoded(data, reading)
    result = split_samples(dataset.samples, fingerprints, shares, seed)
    write_split(result.parts, folder, data, reading)
    if result.caveat:
        log.warning(result.caveat)
    rows = [
        [name, len(part), sum(len(s.truth) for s in part)] for name, part in result.parts.items()
    ]
    print_table(["split", "pictures", "boxes"], rows)
    print(f"The lists are in {folder}. Give that folder to train, eval or convert to use them.")
