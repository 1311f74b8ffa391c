"""The hardening flags took effect, as the built program shows."""

import platform
import re
import subprocess

import pytest

from support.program import BINARY

pytestmark = pytest.mark.plain_only


def show(*command):
    return subprocess.run(
        [*command, BINARY], check=True, capture_output=True, text=True, env={"PATH": "/usr/bin"}
    ).stdout


def test_the_loader_is_asked_for_every_protection():
    elf = show("readelf", "--wide", "--program-headers", "--dynamic")
    assert re.search(r"\(FLAGS_1\) +Flags: NOW PIE", elf)
    assert "GNU_RELRO" in elf
    assert re.search(r"GNU_STACK .* RW +0x", elf)
    assert "TEXTREL" not in elf


def test_the_code_checks_its_stack_buffers_and_branches():
    imports = show("nm", "--dynamic", "--undefined-only")
    assert "__stack_chk_fail" in imports
    assert "__snprintf_chk" in imports

    # It has a buffer of several pages on its stack.
    code = show("objdump", "--disassemble=td_secret_read_text")
    marks = {
        "x86_64": ["endbr64", r"sub +\$0x1000,%rsp\n.*orq +\$0x0,\(%rsp\)"],
        "aarch64": ["paciasp"],
    }
    for mark in ["__stack_chk_fail", *marks.get(platform.machine(), [])]:
        assert re.search(mark, code), mark
