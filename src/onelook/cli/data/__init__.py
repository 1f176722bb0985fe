"""`onelook data`: the tools around a dataset."""

from cyclopts import App

from onelook.cli.data.anchors import anchors
from onelook.cli.data.check import check
from onelook.cli.data.collect import collect
from onelook.cli.data.convert import convert
from onelook.cli.data.split import split
from onelook.cli.data.synth import synth

app = App(name="data", help="Check, convert, split, make and gather datasets.", sort_key=4)
app.command(check, sort_key=0)
app.command(convert, sort_key=1)
app.command(split, sort_key=2)
app.command(anchors, sort_key=3)
app.command(synth, sort_key=4)
app.command(collect, sort_key=5)
