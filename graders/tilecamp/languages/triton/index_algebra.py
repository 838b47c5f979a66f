"""Simplifies the whole-number arithmetic in NineToothed's generated indices, for tensors that are not empty.

An expression is held as a sum: the text of each term with its factor, and the constant under "".
"""

import ast

Sum = dict[str, int]


def parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def simplified(node: ast.expr) -> ast.expr:
    """For an index, an address or a comparison of them. It is not for floats, where `x * 0` may be NaN."""
    if isinstance(node, ast.Compare):
        return ast.Compare(simplified(node.left), node.ops, [*map(simplified, node.comparators)])
    return _expression(_sum(node))


def _sum(node: ast.expr) -> Sum:
    match node:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            return _added({}, {"": value})
        case ast.Subscript(value=ast.Tuple(elts=parts), slice=ast.Constant(value=int(at))):
            return _sum(parts[at])
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            return _added(_sum(node.left), _sum(node.right), -1 if isinstance(node.op, ast.Sub) else 1)
        case ast.BinOp(op=ast.Mult() | ast.FloorDiv() | ast.Mod()):
            return _product(_sum(node.left), node.op, _sum(node.right))
    return {ast.unparse(node): 1}


def _added(left: Sum, right: Sum, sign: int = 1) -> Sum:
    total = {term: left.get(term, 0) + sign * right.get(term, 0) for term in left | right}
    return {term: factor for term, factor in total.items() if factor}


def _product(left: Sum, operator: ast.operator, right: Sum) -> Sum:
    one = {"": 1}
    if not left or (not right and isinstance(operator, ast.Mult)):
        return {}
    if right == one:
        return {} if isinstance(operator, ast.Mod) else left
    if isinstance(operator, ast.FloorDiv) and left.get("") == -1:
        # NineToothed counts tiles as (size - 1) // tile + 1.
        size = _added(left, one)
        tiles = f"tl.cdiv({ast.unparse(_expression(size))}, {ast.unparse(_expression(right))})"
        if len(size) == 1 and ("_size_" in tiles) and "_index_" not in tiles:
            return {} if size == right else {tiles: 1, "": -1}
    return {ast.unparse(ast.BinOp(_expression(left), operator, _expression(right))): 1}


def _expression(total: Sum) -> ast.expr:
    result: ast.expr | None = None
    for text, factor in sorted(total.items(), key=lambda pair: not pair[0]):
        size = ast.Constant(abs(factor))
        term = parsed(text) if text else size
        if text and abs(factor) != 1:
            term = ast.BinOp(term, ast.Mult(), size)
        if result is None:
            result = term if factor > 0 else ast.UnaryOp(ast.USub(), term)
        else:
            result = ast.BinOp(result, ast.Add() if factor > 0 else ast.Sub(), term)
    return result or ast.Constant(0)
