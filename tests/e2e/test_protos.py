"""Test files are built from our own .proto files, so those must agree with the tables of the device's fields."""

import csv

import pytest
from google.protobuf.descriptor import FieldDescriptor as Field

from tracegen import proto

pytestmark = pytest.mark.plain_only

NOT_IN_THE_TABLES = ("pprof", "perfetto_")  # they have only OpenHarmony's messages
# What reads alike. Integers are read at any width, so only the wire type must agree.
KINDS = {
    "varint": "int32 int64 uint32 uint64 bool enum",
    "zigzag": "sint32 sint64",
    "delimited": "string bytes message",
}
KIND_OF = {name: kind for kind, names in KINDS.items() for name in names.split()}
SCALARS = {getattr(Field, name): name[5:].lower() for name in dir(Field) if name.startswith("TYPE_")}


def read(path):
    with path.open(newline="") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def kind_of(type_name):
    name = type_name.split(":")[0]
    return KIND_OF.get(name, name if name in SCALARS.values() else "delimited")


def device_fields(folder):
    """(message, field, number, kind, is repeated) of every release, and (enum, number, name)."""
    rows = [row for path in folder.glob("*.tsv") for row in read(path)]
    values = {(r["parent"].split(".")[-1], int(r["number"]), r["name"]) for r in rows if r.get("kind") == "enum"}
    fields = {
        (r["parent"].split(".")[-1], r["name"], int(r["number"]), kind_of(r["type"]), bool(r["repeated"]))
        for r in rows
        if r.get("kind") == "field"
    }
    for r in read(folder / "ftrace_oneof.tsv"):
        fields |= {("FtraceEvent", r["name"], int(n), "delimited", False) for n in r.values() if n.isdigit()}
    for r in read(folder / "ftrace_events.tsv"):
        types = {value for key, value in r.items() if key.startswith("type") and value}
        fields |= {(r["message"], r["name"], int(r["number"]), kind_of(t.strip("[]")), "[]" in t) for t in types}
    return fields, values


def test_every_field_is_one_of_the_device(samples):
    fields, values = device_fields(samples.parent / "formats/fields")
    messages = [m for m in proto.descriptors() if not m.file.name.startswith(NOT_IN_THE_TABLES)]
    ours = {(m.name, f.name, f.number, kind_of(SCALARS[f.type]), f.is_repeated) for m in messages for f in m.fields}
    assert len(ours) > 500
    assert ours <= fields, "\n".join(map(str, sorted(ours - fields)))

    enums = {f.enum_type for m in messages for f in m.fields if f.enum_type}
    ours = {(e.name, v.number, v.name) for e in enums for v in e.values}
    assert ours <= values, "\n".join(map(str, sorted(ours - values)))
