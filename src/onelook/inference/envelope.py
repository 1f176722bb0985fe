"""The few parts of an ONNX file that prediction looks at. protobuf carries the rest unchanged.

Importing the onnx package for this would double the time to a first prediction.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
# Every way from a model to a tensor, by the numbers of its fields.
_WAYS = {
    "Model": {7: "Graph", 20: "Training", 25: "Function"},
    "Training": {1: "Graph", 2: "Graph"},
    "Function": {7: "Node", 11: "Attribute"},
    "Graph": {1: "Node", 5: "Tensor", 15: "Sparse"},
    "Node": {5: "Attribute"},
    "Attribute": {5: "Tensor", 6: "Graph", 10: "Tensor", 11: "Graph", 22: "Sparse", 23: "Sparse"},
    "Sparse": {1: "Tensor", 2: "Tensor"},
    "Tensor": {13: "Entry"},  # its external data
}


def _messages() -> list[Any]:
    file = descriptor_pb2.FileDescriptorProto(name="envelope")
    entry = file.message_type.add(name="Entry")
    entry.field.add(name="key", number=1, type=_Field.TYPE_STRING)
    entry.field.add(name="value", number=2, type=_Field.TYPE_STRING)
    many = _Field.LABEL_REPEATED
    envelope = file.message_type.add(name="Envelope")
    envelope.field.add(name="metadata", number=14, type_name="Entry", label=many)
    for name, fields in _WAYS.items():
        message = file.message_type.add(name=name)
        for number, kind in fields.items():
            message.field.add(name=f"f{number}", number=number, type_name=kind, label=many)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    described = map(pool.FindMessageTypeByName, ("Envelope", "Model"))
    return list(map(message_factory.GetMessageClass, described))


Envelope, _Model = _messages()


def names_other_files(graph: bytes) -> bool:
    """Whether a tensor's values lie outside the file, from where a runtime would read them."""
    # Such a tensor spells this word out, and looking for it is far quicker than parsing.
    left = [_Model.FromString(graph)] if b"location" in graph else []
    while left:
        if (message := left.pop()).DESCRIPTOR.name == "Entry":
            return True
        left += [part for _, parts in message.ListFields() for part in parts]
    return False
