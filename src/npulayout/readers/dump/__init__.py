"""CANN operator dumps, read with no CANN installed."""

from npulayout.readers.dump.container import is_dump
from npulayout.readers.dump.model import Dump, DumpBuffer, DumpTensor
from npulayout.readers.dump.names import MAPPING_FILE, full_name, parse_name, read_mapping, record_names
from npulayout.readers.dump.outputs import AxesChoice, DumpOutput, dump_outputs, select_part
from npulayout.readers.dump.reader import read_dump

__all__ = [
    "MAPPING_FILE",
    "AxesChoice",
    "Dump",
    "DumpBuffer",
    "DumpOutput",
    "DumpTensor",
    "dump_outputs",
    "full_name",
    "is_dump",
    "parse_name",
    "read_dump",
    "read_mapping",
    "record_names",
    "select_part",
]
