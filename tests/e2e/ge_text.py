"""Writes GraphEngine IR as protobuf text, with none of our own code."""

import numpy as np

FILE_TYPES = {
    "float32": "DT_FLOAT",
    "float16": "DT_FLOAT16",
    "int8": "DT_INT8",
    "int32": "DT_INT32",
    "int64": "DT_INT64",
    "uint64": "DT_UINT64",
    "bool": "DT_BOOL",
}


def attribute(value):
    if isinstance(value, np.ndarray):
        data = "".join(f"\\{byte:03o}" for byte in value.tobytes())
        return f't {{ desc {{ {descriptor(value)} }} data: "{data}" }}'
    if isinstance(value, list) and value and isinstance(value[0], list):
        rows = " ".join(f"list_list_i {{ list_i: {row} }}" for row in value)
        return f"list_list_int {{ {rows} }}"
    if isinstance(value, list):
        return f"list {{ {' '.join(map(attribute, value))} }}"
    if isinstance(value, bool):
        return f"b: {str(value).lower()}"
    return (
        f's: "{value}"'
        if isinstance(value, str)
        else f"{'i' if isinstance(value, int) else 'f'}: {value}"
    )


def descriptor(array, layout="ND"):
    shape = f"shape {{ dim: {list(array.shape)} }}"
    return f'dtype: {FILE_TYPES[array.dtype.name]} {shape} layout: "{layout}"'


def node(name, kind, attributes, fields=""):
    entries = " ".join(
        f'attr {{ key: "{k}" value {{ {attribute(v)} }} }}' for k, v in attributes.items()
    )
    return f'op {{ name: "{name}" type: "{kind}" {entries} {fields} }}\n'


class Graph:
    """Nodes in a row. Arrays become inputs of the model; lists and numbers become constants."""

    def __init__(self):
        self.text = ""
        self.inputs = {}

    def operand(self, name, value):
        if isinstance(value, np.ndarray):
            self.inputs[name] = value
            self.text += node(name, "Data", {}, f"output_desc {{ {descriptor(value)} }}")
        else:
            constant = np.array(value, np.int32)
            self.text += node(name, "Const", {"value": constant}, "output_desc {}")

    def add(self, name, kind, operands, attributes, layouts, results):
        fields = ""
        for port, value in operands.items():
            self.operand(f"{name}_{port}", value)
            fields += (
                f'input: "{name}_{port}:0" input_desc {{ layout: "{layouts.get(port, "ND")}" }} '
            )
        fields += " ".join(f"output_desc {{ {result} }}" for result in results)
        ports = {"_input_name_key": list(operands), "_input_name_value": list(range(len(operands)))}
        self.text += node(name, kind, attributes | ports, fields)

    def model(self):
        return f'graph {{ name: "graph"\n{self.text}}}\n'
