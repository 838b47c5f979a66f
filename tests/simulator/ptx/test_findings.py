"""What the emulator says of a faulty kernel, and of one that it cannot run."""

import pytest

from simulator.ptx.small_kernels import LAUNCH_LINE, machine_after, result, stop
from tilecamp import limits
from tilecamp.messages import catalogue, say
from tilecamp.records.report import finding
from tilecamp.simulator.memory import Storage

SHARED = ".shared .align 16 .b8 tile[256]; mov.u32 r0, tile;"
FAULTS = {
    "past the end": (
        "ld.global.b32 r0, [own+772];",
        "ptx_illegal_address",
        {"thread": "63", "offset": "1024"},
    ),
    "before the start": ("st.b32 [own+-4], 0;", "ptx_illegal_address", {"offset": "-4", "what": "OUT"}),
    "past shared": (f"{SHARED} ld.shared.b32 r1, [r0+256];", "ptx_illegal_address", {"bytes": "256"}),
    "past local": (".local .b32 few[2]; st.local.b32 [few+8], 0;", "ptx_illegal_address", {"what": ".local"}),
    "unwritten pointer": ("ld.b32 r0, [w0];", "ptx_wild_address", {"address": "0xffffffffffffffff"}),
    "shared as global": (
        f"{SHARED} cvta.shared.u64 w0, tile; ld.global.b32 r1, [w0];",
        "ptx_wild_address",
        {},
    ),
    "vector": (
        "ld.global.v2.b32 {r0, r1}, [own];",
        "ptx_misaligned_address",
        {"thread": "1", "alignment": "8"},
    ),
    "atomic": (f"{SHARED} red.shared.add.u32 [r0+2], 1;", "ptx_misaligned_address", {"offset": "2"}),
    "too few arrive": ("bar.sync 1, 96;", "ptx_deadlock", {"instruction": "bar.sync"}),
    "two barriers": ("shr.u32 r0, tid, 5; bar.sync r0;", "ptx_deadlock", {}),
    "a lane stays away": (
        "setp.ne.u32 p0, tid, 3; @p0 shfl.sync.idx.b32 r0, tid, 0, 31, -1; bar.sync 0;",
        "ptx_deadlock",
        {"instruction": "shfl.sync.idx.b32"},
    ),
    "flag never set": (
        "again: ld.volatile.b32 r0, [out]; setp.eq.u32 p0, r0, 0; @p0 bra again;",
        "ptx_endless_wait",
        {},
    ),
    "loop with no end": ("again: bra again;", "ptx_endless_wait", {}),
    "trap": ("setp.eq.u32 p0, tid, 9; @p0 trap;", "ptx_trap", {"thread": "9", "block": "0"}),
}


@pytest.mark.parametrize(("body", "key", "values"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_an_error_at_the_students_line_in_both_languages(body, key, values):
    found = stop(f".loc 1 7 0\n{body}\n.loc 1 8 0\nret;")
    assert (found.key, found.site.line, catalogue()[key].severity) == (key, 7, "error")
    assert values.items() <= found.values.items()
    assert say(key, "en", **found.values) != say(key, "zh", **found.values)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("tcgen05.fence::after_thread_sync;", "tcgen05.fence::after_thread_sync"),
        ("add.fancy.s32 r0, r0, 1;", "add.fancy.s32"),
        ("add.s32 r0, r0;", "add.s32"),
        ("setp.eq.u32 p0, 0, 1; @p0 vadd.u32.u32.u32 r0, r0, r0;", "vadd.u32.u32.u32"),
        ("mov.u32 r0, %pm0;", "mov.u32 %pm0"),
        ("call.uni malloc, ();", "call.malloc"),
        (
            "setp.lt.u32 p0, tid, 5; @p0 vote.sync.any.pred p1, p0, -1; @!p0 vote.sync.any.pred p1, p0, -1;",
            "vote.sync.any.pred + vote.sync.any.pred",
        ),
    ],
)
def test_a_gap_of_ours_is_named_and_not_graded(body, named):
    found = stop(f".loc 1 7 0\n{body}")
    assert (found.values, found.site.line) == ({"what": named}, 7)
    assert catalogue()[found.key].severity == "not_graded"


def test_a_line_is_found_through_two_inlined_calls():
    body = """.loc 1 12 3
        .loc 2 40 1, function_name $L__info_string0, inlined_at 1 12 3
        .loc 2 7 5, function_name $L__info_string1+4, inlined_at 2 40 1
        trap;"""
    assert stop(body).site.line == 12
    assert stop(".loc 2 7 5\ntrap;").site.line == LAUNCH_LINE


def test_work_is_counted_the_same_in_every_run_and_has_a_limit(monkeypatch):
    body = "mov.u32 r0, 0; again: add.u32 r0, r0, 1; setp.lt.u32 p0, r0, 100; @p0 bra again;"
    work = machine_after(body).work
    monkeypatch.setattr(limits, "EMULATED_WORK", work)
    assert machine_after(body).work == work
    monkeypatch.setattr(limits, "EMULATED_WORK", work // 2)
    assert stop(body).key == "ptx_work_limit"


def test_a_huge_grid_is_refused_after_its_first_batch():
    assert stop("ret;", grid=2**31 - 1).key == "ptx_work_limit"


def test_a_huge_local_array_is_refused_before_it_is_made():
    assert stop(".local .b8 vast[100000000];", threads=1024).key == "ptx_memory_limit"


@pytest.mark.parametrize(
    "read", ["", f"{SHARED} ld.shared.b32 r1, [r0];", ".local .b32 one; ld.local.b32 r1, [one];"]
)
def test_what_nothing_wrote_is_poison_and_no_fault(read):
    assert result(f"{read} st.global.b32 [own], r1;")[:65] == [-1] * 64 + [0]


def test_only_the_bytes_that_are_stored_are_marked_as_written():
    body = ".loc 1 5 0\nld.global.b32 r0, [own+8]; red.global.add.u32 [out+16], 1; st.global.b16 [own], r0;"
    (storage,) = machine_after(body, threads=2, values=None).storages
    assert (storage.written.nonzero()[0].tolist(), storage.last_write.line) == ([0, 1, 4, 5], 5)


def text(name, words):
    return f".global .align 1 .b8 {name}[{len(words) + 1}] = {{{', '.join(map(str, words.encode()))}}};"


def test_printf_formats_as_c_does_up_to_a_limit(capsys):
    before = text("form", "%d|%5.2f|%s|%llx|%c%%\n") + text("word", "tile\x1b")
    body = """.local .align 8 .b8 values[40];
        sub.s32 r0, tid, 1; st.local.b32 [values], r0; st.local.f64 [values+8], 1.5;
        mov.u64 w0, word; st.local.b64 [values+16], w0; st.local.b64 [values+24], 0xABC00000000;
        st.local.b32 [values+32], 65; cvta.local.u64 w1, values; mov.u64 w0, form;
        { .param .b64 a; .param .b64 b; .param .b32 c; st.param.b64 [a], w0; st.param.b64 [b+0], w1;
        call.uni (c), vprintf, (a, b); ld.param.b32 r1, [c]; }"""
    machine_after(body, threads=256, before=before)
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], len(lines)) == ("-1| 1.50|tile\ufffd|abc00000000|A%", 200)


def test_a_failed_assertion_gives_its_message():
    body = """setp.ne.u32 p0, tid, 4; @p0 ret; mov.u64 w0, why;
        { .param .b64 a; st.param.b64 [a], w0; call.uni __assertfail, (a); }"""
    found = stop(body, before=text("why", "i < 4"))
    assert (found.key, found.values["message"], found.values["thread"]) == ("ptx_assert", "i < 4", "4")


def test_a_tensor_with_no_name_is_described_in_both_languages(monkeypatch):
    monkeypatch.setattr("simulator.ptx.small_kernels.Storage", lambda size, *_, **__: Storage(size))
    found = finding(stop("st.b32 [own+-4], 0;"))
    assert "of a tensor that the answer allocated, which has 1024" in found.message
    assert "allocated" not in found.zh.message
