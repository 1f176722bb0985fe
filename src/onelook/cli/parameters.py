"""Parameters that several commands share."""

from typing import Annotated

from cyclopts import Group, Parameter

from onelook.core.options import ModelOptions, ReadOptions, RuntimeOptions, TrainOptions

Model = Annotated[str, Parameter(name=["--model", "-m"])]
Training = Annotated[TrainOptions, Parameter(name="*")]
Shaping = Annotated[ModelOptions, Parameter(name="*", group=Group("The model", sort_key=1))]
Reading = Annotated[
    ReadOptions, Parameter(name="*", group=Group("Reading the dataset", sort_key=2))
]
Running = Annotated[
    RuntimeOptions, Parameter(name="*", group=Group("Running the model", sort_key=1))
]

# The defaults. They are frozen, so sharing them is safe.
TRAINING, READING, RUNNING = TrainOptions(), ReadOptions(), RuntimeOptions()
SHAPING = ModelOptions()
