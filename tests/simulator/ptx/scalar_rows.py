"""A row for each form of the instructions that work on one thread's registers."""

import re
from itertools import product

from simulator.ptx.definitions import TYPE, bit, define, number, ones, width
from simulator.ptx.per_thread import Row, experiment

ROWS_IN_A_KERNEL = 40
MODES, WHOLE = "(rn|rz|rm|rp)", "(rni|rzi|rmi|rpi)"
INTEGERS, WORDS, BITS = "(u16|u32|u64|s16|s32|s64)", "(u32|s32|u64|s64)", "(b16|b32|b64)"
ORDERED, UNORDERED = "(eq|ne|lt|le|gt|ge)", "(equ|neu|ltu|leu|gtu|geu|num|nan)"


def spelled(pattern):
    """Every opcode that a pattern such as `add.(ftz.|)f32` stands for."""
    parts = [part.split("|") for part in re.split(r"[()]", pattern)]
    return ["".join(choice) for choice in product(*parts)]


def forms(pattern, signature, **remarks):
    """In a signature, T and S are the opcode's first and last types, and W is twice as wide as T."""
    for opcode in spelled(pattern):
        kinds = [word for word in opcode.split(".") if TYPE.fullmatch(word)]
        wide = f"{kinds[0][0]}{2 * width(kinds[0])}"
        filled = signature.replace("T", kinds[0]).replace("S", kinds[-1]).replace("W", wide)
        outputs, inputs = filled.split(" = ")
        results = "|".join(f"d{at}" for at in range(len(outputs.split())))
        code = f"{opcode} {results}, {', '.join(f'a{at}' for at in range(len(inputs.split())))};"
        yield Row(code, outputs, inputs, each(lambda *bits, opcode=opcode: define(opcode, *bits)), **remarks)


def each(model):
    return lambda *columns: list(map(model, *columns))


def floats():
    yield from forms(f"(add|sub|mul).{MODES}.(f32|ftz.f32|sat.f32|f64)", "T = T T")
    yield from forms("(add|sub|mul).(|ftz.|sat.)(f16|f16x2)", "T = T T")
    yield from forms("(add|sub|mul).(bf16|bf16x2)", "T = T T", since=90)
    yield from forms(f"fma.{MODES}.(f32|ftz.f32|sat.f32|f64)", "T = T T T")
    yield from forms("(mad.rn.f32|mad.rn.f64|fma.rn.f16|fma.rn.ftz.f16x2|fma.rn.sat.f16x2)", "T = T T T")
    yield from forms("fma.rn.(|relu.)(f16x2|bf16|bf16x2)", "T = T T T", since=80)
    yield from forms("(add.rn|sub.rz).f32.(f16|bf16)", "T = S T", since=100)
    yield from forms("fma.rn.f32.(f16|bf16)", "T = S S T", since=100)
    yield from forms("(add|mul).rn.f32x2", "T = T T", since=100)
    yield from forms(f"div.{MODES}.(f32|ftz.f32|f64)", "T = T T")
    yield from forms("div.(approx|full).(|ftz.)f32", "T = T T", ulps=2)
    yield from forms(f"(rcp|sqrt).{MODES}.(f32|ftz.f32|f64)", "T = T")
    yield from forms("(rcp|sqrt|rsqrt|ex2).approx.(|ftz.)f32", "T = T", ulps=3)
    yield from forms("rsqrt.approx.f64", "T = T", ulps=4)
    yield from forms("(rcp|rsqrt).approx.ftz.f64", "T = T", ulps=3 << 32)
    yield from forms("lg2.approx.(|ftz.)f32", "T = T", ulps=4, absolute=2**-22)
    yield from forms("(sin|cos).approx.(|ftz.)f32", "T = angle", absolute=2**-20)
    yield from forms("tanh.approx.f32", "T = T", ulps=1 << 13)
    yield from forms("(ex2|tanh).approx.(f16|f16x2)", "T = T", ulps=2)
    yield from forms("(ex2.approx.ftz|tanh.approx).(bf16|bf16x2)", "T = T", ulps=2, since=90)
    yield from forms("(neg|abs).(f32|ftz.f32|f64|f16|f16x2)", "T = T", any_nan=True)
    yield from forms("(neg|abs).(bf16|bf16x2)", "T = T", any_nan=True, since=80)
    yield from forms("copysign.(f32|f64)", "T = T? T", any_nan=True)
    yield from forms("(min|max).(f32|ftz.f32|f64)", "T = T T")
    yield from forms("(min|max).(NaN.f32|f16|NaN.f16x2|bf16|bf16x2|NaN.bf16)", "T = T T", since=80)
    yield from forms("(min|max).xorsign.abs.f32", "T = T? T?", since=86)


def integers():
    yield from forms(f"(add|sub|min|max|mul.lo|mul.hi).{INTEGERS}", "T = T T")
    yield from forms(f"(mad.lo|mad.hi|sad).{INTEGERS}", "T = T T T")
    yield from forms(f"(div|rem).{INTEGERS}", "T = T T!")
    yield from forms("(neg|abs).(s16|s32|s64)", "T = T")
    yield from forms("(add.sat.s32|sub.sat.s32|mul24.lo.s32|mul24.hi.s32|mul24.hi.u32)", "T = T T")
    yield from forms("(mad.hi.sat.s32|mad24.lo.u32|mad24.hi.s32)", "T = T T T")
    yield from forms("mul.wide.(u16|s16|u32|s32)", "W = T T")
    yield from forms("mad.wide.(u16|s16|u32|s32)", "W = T T W")
    yield from forms("(add|min|max).(u16x2|s16x2)", "T = T T", since=90)
    yield from forms("(min|max).relu.(s32|s16x2)", "T = T T", since=90)
    yield from forms("(dp4a|dp2a.lo|dp2a.hi).(u32|s32).(u32|s32)", "b32 = T S b32")
    for kind in ("u32", "s32", "u64"):
        yield from carries(kind, width(kind))


def carries(kind, size):
    """Numbers of three words, whose top words are zero."""

    def words(value):
        return [value >> size * at for at in range(3)]

    for name, sign in (("add", 1), ("sub", -1)):
        code = f"{name}.cc.{kind} d0, a0, a2; {name}c.cc.{kind} d1, a1, a3; {name}c.{kind} d2, 0, 0;"
        model = each(lambda a, b, c, d, sign=sign: words((b << size | a) + sign * (d << size | c)))
        yield Row(code, f"{kind} " * 3, f"{kind} " * 4, model)
    yield Row(f"sub.cc.{kind} d0, a0, a1; addc.{kind} d0, 0, 0;", kind, f"{kind} {kind}", each(int.__ge__))
    code = f"mad.lo.cc.{kind} d0, a0, a1, a2; madc.hi.cc.{kind} d1, a0, a1, a3; addc.{kind} d2, 0, 0;"
    model = each(
        lambda a, b, c, d: words((number(a, kind) * number(b, kind) & ones(2 * size)) + (d << size | c))
    )
    yield Row(code, f"{kind} " * 3, f"{kind} " * 4, model)


def bitwise():
    yield from forms("(and|or|xor).(pred|b16|b32|b64)", "T = T T")
    yield from forms("(not|mov).(pred|b16|b32|b64)", "T = T")
    yield from forms(f"cnot.{BITS}", "T = T")
    yield from forms(f"(shl|shr).{BITS}", "T = T count")
    yield from forms(f"shr.{INTEGERS}", "T = T count")
    yield from forms("shf.(l|r).(clamp|wrap).b32", "T = T T count")
    yield from forms("(popc|clz).(b32|b64)", "u32 = T")
    yield from forms("brev.(b32|b64)", "T = T")
    yield from forms(f"bfind.(|shiftamt.){WORDS}", "u32 = T")
    yield from forms("fns.b32", "T = T lane step")
    yield from forms(f"bfe.{WORDS}", "T = T field field")
    yield from forms("bfi.(b32|b64)", "T = T T field field")
    yield from forms("bmsk.(clamp|wrap).b32", "T = count count")
    yield from forms("szext.(clamp|wrap).(u32|s32)", "T = T count")
    yield from forms("prmt.b32(|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16)", "T = T T T")
    for table in (0x00, 0x1E, 0x96, 0xCA, 0xEA):

        def model(a, b, c, table=table):
            return sum(bit(table, 4 * bit(a, i) + 2 * bit(b, i) + bit(c, i)) << i for i in range(32))

        yield Row(f"lop3.b32 d0, a0, a1, a2, {table:#x};", "b32", "b32 b32 b32", each(model))


def comparisons():
    yield from forms(f"setp.{ORDERED}.(s16|u32|s32|s64|f32|ftz.f32|f64|f16)", "pred = T T")
    yield from forms(f"setp.{UNORDERED}.(f32|f64|f16)", "pred = T T")
    yield from forms("setp.(lo|ls|hi|hs).u64", "pred = T T")
    yield from forms("setp.(ne|ltu).(and|or|xor).f32", "pred pred = T T pred")
    yield from forms("setp.(ne|geu).f16x2", "pred pred = T T")
    yield from forms("setp.(ne|gt|leu).bf16", "pred = T T", since=90)
    yield from forms("set.(lt|ne).(u32|f32).(s32|f32|f64)", "T = S S")
    yield from forms("set.(lt|neu).(f16.f16|u32.f16x2|f16x2.f16x2)", "T = S S")
    yield from forms("set.(eq|gtu).(bf16x2|u32).bf16x2", "T = S S", since=90)
    yield from forms("selp.(b16|s32|f32|b64|f64)", "T = T T pred")
    yield from forms("slct.(b32.s32|b64.f32|ftz.u16.f32)", "T = T T S")
    yield from forms("testp.(finite|infinite|number|notanumber|normal|subnormal).(f32|f64)", "pred = T")


def conversions():
    every = "(u8|s8|u16|s16|u32|s32|u64|s64)"
    yield from forms(f"cvt.{every}.{every}", "T = S")
    yield from forms("cvt.sat.(u8|s8|u16|s16).(u32|s32|s64)", "T = S")
    yield from forms("cvt.sat.(u32.s32|s32.u32|u64.s64|s64.u64|s32.s64|u32.s8)", "T = S")
    yield from forms(f"cvt.{MODES}.(f16|f32|f64).(s16|u32|s32|u64|s64)", "T = S")
    yield from forms(f"cvt.{MODES}.bf16.(s32|u64|f32)", "T = S", since=90)
    yield from forms(f"cvt.{MODES}.bf16.f64", "T = S", since=90, any_nan=True)
    yield from forms(f"cvt.rzi.{every}.(f16|f32|f64)", "T = S")
    yield from forms(
        f"cvt.{WHOLE}.(s32.f32|ftz.s32.f32|u64.f64|f32.f32|ftz.f32.f32|f64.f64|f16.f16)", "T = S"
    )
    yield from forms(f"cvt.{MODES}.(f16.f32|f16.f64|f32.f64|ftz.f32.f64|sat.f32.f64)", "T = S", any_nan=True)
    yield from forms(
        "cvt.(f32.f16|f64.f16|f64.f32|ftz.f64.f32|sat.f32.f32|ftz.f32.f32)", "T = S", any_nan=True
    )
    yield from forms("cvt.(f32.bf16|f64.bf16|rn.f16.bf16|rn.bf16.f16)", "T = S", since=90, any_nan=True)
    yield from forms("cvt.(rzi.s32|rni.bf16).bf16", "T = S", since=90)
    yield from forms("cvt.(rn|rz).(|relu.|satfinite.)(f16|bf16).f32", "T = S", since=80)
    yield from forms("cvt.(rn|rz).(|relu.|satfinite.)(f16x2|bf16x2).f32", "T = S S", since=80)
    yield from forms("cvt.rna.(|satfinite.)tf32.f32", "T = S?", since=80)
    yield from forms("cvt.(rn|rz).(|relu.)tf32.f32", "T = S", since=90)
    yield from forms("cvt.rn.satfinite.(|relu.)(e4m3x2|e5m2x2).f32", "T = S S", since=89)
    yield from forms("cvt.rn.satfinite.(e4m3x2|e5m2x2).f16x2", "T = S", since=89)
    yield from forms("cvt.rn.(|relu.)f16x2.(e4m3x2|e5m2x2)", "T = S", since=89)
    yield from forms("cvt.pack.sat.(u16|s16).s32", "u32 = s32 s32")
    yield from forms("cvt.pack.sat.(u8|s8|u4|s4|u2|s2).s32.b32", "u32 = s32 s32 b32")


ROWS = [*floats(), *integers(), *bitwise(), *comparisons(), *conversions()]


def kernels(rows, target):
    usable = [row for row in rows if row.since <= int(re.sub(r"\D", "", target))]
    return [usable[at : at + ROWS_IN_A_KERNEL] for at in range(0, len(usable), ROWS_IN_A_KERNEL)]


def experiments(target):
    return [experiment(rows, target, threads=2048) for rows in kernels(ROWS, target)]
