from json import dumps


def models(
    name: str | None = None,
    /,
    *,
    classes: int | None = None,
    size: str | None = None,
    backbone: str | None = None,
    width: float = 1,
    json: bool = False,
) -> None:
    """List the models, or show one's layers, parameters, FLOPs, source and licence.

    Parameters
    ----------
    name
        A name from the list, a Darknet cfg or a run folder.
    classes
        Show it with this many classes.
    size
        Show it at this input size, N or WxH.
    backbone
        Show it on this timm backbone.
    width
        Show it with this factor on its filters.
    json
        Print a JSON list.
    """
    from onelook.api.console import printable
    from onelook.api.models import describe, listing
    from onelook.cli.tables import print_table
    from onelook.darknet.published import PUBLISHED

    shown = (
        [describe(name, classes, size=size, backbone=backbone, width=width)] if name else listing()
    )
    if json:
        print(dumps(shown))
    elif name:
        (model,) = shown
        rows = [
            [f"{r['name']} {r['kind']}", r["output"], f"{r['parameters']:,}", r["flops"] / 1e9]
            for r in model["layers"]
        ]
        print_table(["layer", "output", "parameters", "GFLOPs"], rows)
        kind = f"with {model['classes']:,} classes" if model["classes"] else "a classifier"
        print(
            printable(
                f"{model['name']}, {kind}: {model['parameters']:,} parameters, "
                f"{model['flops'] / 1e9:.2f} GFLOPs at {'x'.join(map(str, model['size']))}.\n"
                f"Source: {model['source']}.\nLicence of its starting weights: {model['licence']}."
            )
        )
    else:
        rows = [
            [
                m["name"] + " *" * (m["name"] in PUBLISHED),
                f"{m['parameters'] / 1e6:.1f} M",
                m["licence"],
                m["about"],
            ]
            for m in shown
        ]
        print_table(["name", "parameters", "licence", ""], rows)
        print("* has published COCO weights, so `onelook predict -m NAME` works without training.")
