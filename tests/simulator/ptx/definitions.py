"""What one thread's instruction gives, in Python's integers and fractions, with nothing of the emulator's.

Operands and results are bits. A float is decoded to a Fraction, or to a Python float if it is a zero, an
infinity or NaN, and the exact result is rounded once by `encode`.
"""

import math
import operator
import re
from fractions import Fraction
from functools import reduce

FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52), "e4m3": (4, 3), "e5m2": (5, 2)}
FORMATS["tf32"] = (8, 10)
TYPE = re.compile(r"([bus]\d+|b?f\d+|tf32|e\dm\d)(x2)?|pred")
LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def is_float(kind):
    return kind.removesuffix("x2") in FORMATS


def width(kind):
    if kind.endswith("x2"):
        return 2 * width(kind[:-2])
    return 1 if kind == "pred" else 8 if kind[0] == "e" else int(re.sub(r"\D", "", kind))


def ones(count):
    return (1 << count) - 1


def number(raw, kind):
    raw &= ones(width(kind))
    return raw - (raw >> width(kind) - 1 << width(kind)) if kind[0] == "s" else raw


def clamp(value, kind):
    low = -(1 << width(kind) - 1) if kind[0] == "s" else 0
    return min(max(value, low), low + ones(width(kind)))


def halves(raw, kind):
    return [raw & ones(width(kind) // 2), raw >> width(kind) // 2] if kind.endswith("x2") else [raw]


def joined(parts, kind):
    size = width(kind) // len(parts)
    return sum((part & ones(size)) << size * at for at, part in enumerate(parts))


# Floats


def decode(raw, kind, ftz=False):
    exponents, digits = FORMATS[kind]
    sign = -1 if raw >> exponents + digits & 1 else 1
    exponent, fraction = raw >> digits & ones(exponents), raw & ones(digits)
    if exponent == ones(exponents) and (kind != "e4m3" or fraction == 7):
        return math.nan if fraction else sign * math.inf
    if not exponent and (ftz or not fraction):
        return sign * 0.0
    scale = Fraction(2) ** (max(exponent, 1) - ones(exponents - 1) - digits)
    return sign * (fraction + (bool(exponent) << digits)) * scale


def is_negative(value):
    return value < 0 or (value == 0 and math.copysign(1, value) < 0)


def whole(value, mode):
    if mode == "rna":
        return math.trunc(value + Fraction(1 if value > 0 else -1, 2))
    return {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[mode](value)


def encode(value, kind, words=(), ftz=False):
    exponents, digits = FORMATS[kind]
    mode = next((each for each in words if each in ("rz", "rm", "rp", "rna")), "rn")
    if "sat" in words:
        value = min(value, 1) if value > 0 else 0
    if value != value:
        return ones(exponents + digits)
    value = 0 if "relu" in words and value <= 0 else value
    sign, infinity = is_negative(value) << exponents + digits, ones(exponents) << digits
    largest = 0x7E if kind == "e4m3" else infinity - 1
    if abs(value) == math.inf:
        return sign | (largest if "satfinite" in words else infinity)
    value, least = Fraction(value), 1 - ones(exponents - 1)
    power = value.numerator.bit_length() - value.denominator.bit_length()
    power = max(power - (abs(value) < Fraction(2) ** power), least) if value else least
    raw = (power - least << digits) + abs(whole(value / Fraction(2) ** (power - digits), mode))
    if raw > largest:
        raw = largest if "satfinite" in words or mode in ("rz", "rp" if sign else "rm") else infinity
    return sign | (0 if ftz and raw <= ones(digits) else raw)


def rough(value):
    """Enough of a value to decide a result that involves a zero, an infinity or NaN."""
    return value if isinstance(value, float) else 1.0 if value > 0 else -1.0


def times(a, b):
    return rough(a) * rough(b) if float in (type(a), type(b)) else a * b


def inverse(a):
    return math.copysign(math.inf, a) if a == 0 else 1 / a


def plus(a, b, words):
    if any(isinstance(each, float) and not math.isfinite(each) for each in (a, b)):
        return rough(a) + rough(b)
    signs = (is_negative(a), is_negative(b))
    return Fraction(a) + Fraction(b) or (-0.0 if (any if "rm" in words else all)(signs) else 0.0)


def root(a):
    if a < 0 or isinstance(a, float):
        return math.nan if a < 0 else a
    low = Fraction(math.isqrt(int(a * 4**700)), 2**700)
    return low if low * low == a else low + Fraction(1, 2**702)


def extreme(pick, a, b, words):
    if "xorsign" in words:
        size = extreme(pick, abs(a), abs(b), set(words) - {"xorsign"})
        return -size if is_negative(a) != is_negative(b) else size
    numbers = [each for each in (a, b) if each == each]
    if len(numbers) < (2 if "NaN" in words else 1):
        return math.nan
    return pick(numbers, key=lambda each: (each, not is_negative(each)))


FLOAT = {
    "add": plus,
    "sub": lambda a, b, words: plus(a, -b, words),
    "mul": lambda a, b, words: times(a, b),
    "fma": lambda a, b, c, words: plus(times(a, b), c, words),
    "mad": lambda a, b, c, words: plus(times(a, b), c, words),
    "div": lambda a, b, words: times(a, inverse(b)),
    "rcp": lambda a, words: inverse(a),
    "sqrt": lambda a, words: root(a),
    "rsqrt": lambda a, words: inverse(root(a)),
    "neg": lambda a, words: -a,
    "abs": lambda a, words: abs(a),
    "copysign": lambda a, b, words: -abs(b) if is_negative(a) else abs(b),
    "min": lambda a, b, words: extreme(min, a, b, words),
    "max": lambda a, b, words: extreme(max, a, b, words),
    "ex2": lambda a, words: math.inf if a > 1000 else 2.0 ** float(a),
    "lg2": lambda a, words: math.nan if a < 0 else -math.inf if a == 0 else math.log2(a),
    "tanh": lambda a, words: math.tanh(a),
    "sin": lambda a, words: math.sin(a),
    "cos": lambda a, words: math.cos(a),
}


def is_tiny(value, kind, words):
    """Whether it stays below the least normal number when it is rounded to a normal number's digits."""
    exponents, digits = FORMATS[kind]
    size = encode(2 * value, kind, set(words) - {"sat", "relu"}) & ones(exponents + digits)
    return isinstance(value, Fraction) and size < 2 << digits


def arithmetic(name, words, kind, operands):
    element, ftz, results = kind.removesuffix("x2"), "ftz" in words, []
    for parts in zip(*(halves(each, kind) for each in operands), strict=True):
        if ftz and element == "f64":
            parts = [part >> 32 << 32 for part in parts]
        values = [decode(part, element, ftz) for part in parts]
        if name == "div" and "approx" in words and abs(values[1]) > 2**126:
            values[1] = rough(values[1]) * math.inf
        value = FLOAT[name](*values, words)
        if ftz and is_tiny(value, element, words):
            value = rough(value) * 0.0
        results.append(encode(value, element, words, ftz))
    return joined(results, kind)


def convert(words, to, source, operands):
    origin, element = source.removesuffix("x2"), to.removesuffix("x2")
    parts, results = [part for each in operands[::-1] for part in halves(each, source)], []
    for raw in parts:
        ftz = "ftz" in words and origin == "f32"
        value = decode(raw, origin, ftz) if is_float(origin) else number(raw, origin)
        for mode in {"rni", "rzi", "rmi", "rpi"} & set(words) if isinstance(value, Fraction) else ():
            value = whole(value, mode[:2]) or rough(value) * 0.0
        if is_float(to):
            result = encode(value, element, words, "ftz" in words and to == "f32")
            results.append(result << 13 if to == "tf32" else result)
        elif value != value:
            results.append(1 << width(to) - 1 if 64 in (width(to), width(origin)) else 0)
        else:
            results.append(int(clamp(value, to)) if is_float(origin) or "sat" in words else value)
    return number(joined(results, to), to)


def holds(relation, a, b):
    relation = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(relation, relation)
    if a != a or b != b:
        return relation == "nan" or relation.endswith("u")
    return relation == "num" or (relation != "nan" and getattr(operator, relation[:2])(a, b))


def compare(name, words, kinds, operands):
    kind, element = kinds[-1], kinds[-1].removesuffix("x2")
    sides = [
        [
            decode(raw, element, "ftz" in words) if is_float(kind) else number(raw, kind)
            for raw in halves(x, kind)
        ]
        for x in operands[:2]
    ]
    results = [holds(words[0], a, b) for a, b in zip(*sides, strict=True)]
    results += [not results[0]] if name == "setp" and len(results) == 1 else []
    if words[1] in LOGIC:
        results = [LOGIC[words[1]](each, operands[2]) for each in results]
    true = encode(1, kinds[0].removesuffix("x2")) if is_float(kinds[0]) else -1
    return results if name == "setp" else joined([true * each for each in results], kinds[0])


def has_property(name, raw, kind):
    value = decode(raw, kind)
    subnormal = isinstance(value, Fraction) and decode(raw, kind, ftz=True) == 0
    classes = {"infinite": abs(value) == math.inf, "notanumber": value != value, "subnormal": subnormal}
    finite = not classes["infinite"] and value == value
    return {**classes, "finite": finite, "number": value == value, "normal": finite and not subnormal}[name]


# Integers


def bit(raw, at):
    return raw >> at & 1


def product(name, words, kind, a, b):
    if name.endswith("24"):
        return number(a, f"{kind[0]}24") * number(b, f"{kind[0]}24") >> (16 if "hi" in words else 0)
    return a * b >> (width(kind) if "hi" in words else 0)


def extract(a, start, length, kind):
    top, start, length = width(kind) - 1, start & 255, length & 255
    fill = bit(a, min(start + length - 1, top)) if kind[0] == "s" and length else 0
    return sum((bit(a, start + i) if i < length and start + i <= top else fill) << i for i in range(top + 1))


def permute(words, a, b, c):
    rules = {
        "f4e": lambda i, s: s + i,
        "b4e": lambda i, s: (s - i) % 8,
        "rc8": lambda i, s: s,
        "ecl": max,
        "ecr": min,
        "rc16": lambda i, s: 2 * (s & 1) + i % 2,
    }
    source = (b << 32 | a).to_bytes(8, "little")
    picks = [rules[words[1]](i, c & 3) if words[1:] else c >> 4 * i & 15 for i in range(4)]
    return joined([-(source[pick & 7] >> 7) if pick & 8 else source[pick] for pick in picks], "b32")


def integer(name, words, kind, raw):
    size, (a, b, c, *_) = width(kind), [*(number(each, kind) for each in raw), 0, 0, 0]
    count = min(raw[-1], 32) if "clamp" in words else raw[-1] & 31
    match name:
        case "add" | "sub" | "neg" | "abs":
            result = {"add": a + b, "sub": a - b, "neg": -a, "abs": abs(a)}[name]
        case "mul" | "mul24" | "mad" | "mad24":
            result = product(name, words, kind, a, b) + (raw[2] if "wide" in words and raw[2:] else c)
        case "div" | "rem":
            quotient = math.trunc(Fraction(a, b))
            result = quotient if name == "div" else a - b * quotient
        case "min" | "max":
            result = (min if name == "min" else max)(a, b)
        case "sad":
            result = c + abs(a - b)
        case "and" | "or" | "xor":
            result = LOGIC[name](a, b)
        case "not" | "cnot" | "mov":
            result = {"not": ~a, "cnot": a == 0, "mov": a}[name]
        case "selp":
            result = a if raw[2] else b
        case "shl" | "shr":
            result = (operator.lshift if name == "shl" else operator.rshift)(a, min(raw[1], size))
        case "shf":
            result = (b << 32 | a) << count >> 32 if "l" in words else (b << 32 | a) >> count
        case "popc" | "clz" | "brev":
            result = {
                "popc": a.bit_count(),
                "clz": size - a.bit_length(),
                "brev": int(f"{a:0{size}b}"[::-1], 2),
            }[name]
        case "bfind":
            found = max(a, ~a).bit_length() - 1
            result = size - 1 - found if "shiftamt" in words and found >= 0 else found
        case "fns":
            c = number(c, "s32")
            way = [b] if c == 0 else range(b, 32) if c > 0 else range(b, -1, -1)
            result = [*[at for at in way if bit(a, at)][max(abs(c), 1) - 1 :], -1][0]
        case "bfe":
            result = extract(a, raw[1], raw[2], kind)
        case "bfi":
            start, length = raw[2] & 255, raw[3] & 255
            result = sum(
                (bit(a, i - start) if 0 <= i - start < length else bit(b, i)) << i for i in range(size)
            )
        case "bmsk":
            result = ones(count) << (min(a, 32) if "clamp" in words else a & 31)
        case "szext":
            result = number(a, f"{kind[0]}{count}") if count else 0
        case "prmt":
            result = permute(words, a, b, c)
    return clamp(result, kind) if "sat" in words else max(result, 0) if "relu" in words else result


def dot(name, words, kinds, a, b, c):
    size, first = 32 // int(name[2]), 2 * ("hi" in words)
    lefts = [number(a >> at, f"{kinds[0][0]}{size}") for at in range(0, 32, size)]
    rights = [number(b >> 8 * at, f"{kinds[1][0]}8") for at in range(first, 4)]
    return c + sum(map(operator.mul, lefts, rights))


def define(opcode, *operands):
    """The result of `opcode d, a, b, ...`, or a list of them for setp."""
    name, *words = opcode.split(".")
    kinds = [word for word in words if TYPE.fullmatch(word)]
    kind = kinds[0]
    if "pack" in words:
        parts = [clamp(number(each, "s32"), kind) & ones(width(kind)) for each in operands[:2]]
        return reduce(lambda high, low: high << width(kind) | low, [*operands[2:], *parts])
    if name == "cvt":
        return convert(words, *kinds, operands)
    if name in ("set", "setp"):
        return compare(name, words, kinds, operands)
    if name == "testp":
        return has_property(words[0], operands[0], kind)
    if name == "slct":
        sign = decode(operands[2], "f32", "ftz" in words) if kinds[1] == "f32" else number(operands[2], "s32")
        return operands[0 if sign >= 0 else 1]
    if name in ("dp4a", "dp2a"):
        return dot(name, words, kinds, *operands)
    if is_float(kind) and name in FLOAT:
        if kinds[1:]:
            operands = [*(convert([], *kinds, [each]) for each in operands[:-1]), operands[-1]]
        return arithmetic(name, words, kind, operands)
    if kind.endswith("x2"):
        pairs = zip(*(halves(each, kind) for each in operands), strict=True)
        return joined([integer(name, words, kind[:-2], pair) for pair in pairs], kind)
    return integer(name, words, kind, operands)
