"""Runs an Arm program under qemu-user one instruction at a time, through its GDB stub.

The true callers at each instruction come from watching calls and returns, so they owe nothing to unwind tables.
"""

import socket
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.kafka import eventually

LARGEST_READ = 1024


@dataclass(frozen=True)
class Machine:
    qemu: str
    width: int
    count: int  # of registers. GDB and perf number them alike, with the program counter last
    sp: int
    lr: int


AARCH64 = Machine("qemu-aarch64", 64, 33, sp=31, lr=30)
ARM = Machine("qemu-arm", 32, 16, sp=13, lr=14)


@dataclass(frozen=True)
class Step:
    registers: tuple[int, ...]
    stack: bytes
    callers: tuple[int, ...]  # return addresses, outermost first

    @property
    def pc(self) -> int:
        return self.registers[-1]


def ask(stub: socket.socket, command: str) -> str:
    stub.sendall(f"${command}#{sum(command.encode()) % 256:02x}".encode())
    reply = b""
    while reply[-3:-2] != b"#":
        received = stub.recv(65536)
        assert received, "qemu has gone"
        reply += received
    stub.sendall(b"+")
    return reply[reply.index(b"$") + 1 : -3].decode()


def read_memory(stub: socket.socket, start: int, end: int) -> bytes:
    pieces = (ask(stub, f"m{at:x},{min(LARGEST_READ, end - at):x}") for at in range(start, end, LARGEST_READ))
    return bytes.fromhex("".join(pieces))


def follow(stub: socket.socket, machine: Machine, last: int) -> list[Step]:
    layout = f"<{machine.count}{'Q' if machine.width == 64 else 'I'}"
    steps: list[Step] = []
    callers: tuple[int, ...] = ()
    while not steps or steps[-1].pc != last:
        registers = struct.unpack_from(layout, bytes.fromhex(ask(stub, "g")))
        pc, link = registers[-1], registers[machine.lr] & ~1
        if callers and pc == callers[-1]:
            callers = callers[:-1]
        elif steps and link - steps[-1].pc in (2, 4) and pc != link:
            callers += (link,)
        top = (steps[0].registers if steps else registers)[machine.sp]
        steps.append(Step(registers, read_memory(stub, registers[machine.sp], top), callers))
        ask(stub, "s")
    return steps


def step_through(program: Path, machine: Machine, last: int) -> list[Step]:
    """From the entry point to the address `last`."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as stub:
        address = f"{folder}/gdb"
        with subprocess.Popen([machine.qemu, "-cpu", "max", "-g", address, program]) as qemu:
            try:
                eventually(lambda: stub.connect_ex(address) == 0, "qemu to listen")
                return follow(stub, machine, last)
            finally:
                qemu.kill()
