"""Has Triton's own front end compile a kernel to Triton IR, which needs no GPU.

So types, constexpr values and errors are exactly those of the kernel that a GPU would run.
"""

import ast
import contextlib
import functools
import re
import sys
import threading
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import triton.language as tl
from triton import knobs
from triton._C.libtriton import ir, passes
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, code_generator, make_backend
from triton.compiler.errors import CompilationError
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import JITFunction, create_function_from_signature

from graphgate_cpu.interpreter import lines
from graphgate_cpu.interpreter.errors import CompileError, UnsupportedError

_H100 = GPUTarget("cuda", 90, 32)
_STOCK_GENERATOR: Any = code_generator.CodeGenerator
_COMPILING = threading.Lock()
Specialization = list[tuple[Any, Any]]  # for each parameter, its type and what else is known of it


def compilable(value: Any) -> Any:
    """Return any value as it is, but a kernel as `triton.jit` makes it without TRITON_INTERPRET."""
    if type(value) is InterpretedFunction:
        return _jit_function(value)
    if type(value) is tl.constexpr and type(value.value) is InterpretedFunction:
        return tl.constexpr(_jit_function(value.value))
    return value


@functools.cache
def _jit_function(kernel: Any) -> Any:
    function = JITFunction(kernel.fn, **kernel.kwargs)
    function.hash = str(id(kernel))  # Triton's own is slow, and is for a cache that we do not use
    return function


def _attribute(owner: Any, name: str) -> Any:
    return getattr(owner, name)


class _Generator(_STOCK_GENERATOR):
    """Triton's code generator, which also marks each line, and the false way of each `if`."""

    sees_true_types = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in set(re.findall(r"\w+", self.jit_fn.src)):
            if name in self.gscope:
                self.gscope[name] = self._acceptable(self.gscope[name])

    def _acceptable(self, value: Any) -> Any:
        """Return a global as Triton takes it. It refuses a module whose class we have changed."""
        if not isinstance(value, ModuleType) or type(value) is ModuleType:
            return compilable(value)
        plain = ModuleType(value.__name__)
        vars(plain)["__getattr__"] = functools.partial(self.get_Attribute, value)
        return plain

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.If) and not (node.orelse and hasattr(node.orelse[0], "of_if")):
            otherwise: Any = ast.copy_location(ast.Pass(), node)
            otherwise.of_if = True
            node.orelse.insert(0, otherwise)
        if self.fn and hasattr(node, "of_if"):
            self._mark(node.lineno, was_false=True)
        elif self.fn and hasattr(node, "lineno"):
            holder = self.cur_node
            if isinstance(node, ast.stmt) or node.lineno != getattr(holder, "lineno", None):
                self._mark(node.lineno)
            if isinstance(node, ast.Attribute) and node.end_lineno != node.lineno:
                self._mark(node.end_lineno)
        return compilable(super().visit(node))

    def _mark(self, line: Any, *, was_false: bool = False) -> None:
        if not self.jit_fn.__module__.startswith("triton."):
            text = lines.mark(self.jit_fn.fn, self.begin_line + line, was_false=was_false)
            if text is not None:
                self.builder.create_print(text, False, [], [])

    def get_Attribute(self, owner: Any, name: str) -> Any:
        """Read an attribute as the kernel's module does, to which bfloat16 may be float32."""
        if isinstance(owner, ModuleType) and not self.sees_true_types:
            return FunctionType(_attribute.__code__, self.jit_fn.__globals__)(owner, name)
        return super().get_Attribute(owner, name)


@functools.cache
def _backend() -> Any:
    """Get the compiler ready, and return the back end for the GPU that SGLang is shown."""
    for name, module in list(sys.modules.items()):
        if name.startswith("triton.language"):
            for member, value in list(vars(module).items()):
                if type(value) is InterpretedFunction:
                    setattr(module, member, compilable(value))
                    if hasattr(tl.tensor, member):
                        setattr(tl.tensor, member, compilable(value))
    return make_backend(tl.target_info.current_target() or _H100)


def binder(kernel: Any) -> Any:
    """Return Triton's function from a launch to its arguments, specialization and options."""
    return create_function_from_signature(kernel.signature, kernel.params, _backend())


def to_ir(kernel: Any, arguments: dict[str, Any], known: Specialization, options: Any) -> str:
    """Compile a kernel. Raises CompileError if a GPU server could not have compiled it either."""
    if kernel.is_gluon():
        raise UnsupportedError("It is written in Gluon")
    options = {"enable_fp_fusion": True, "debug": kernel.debug, **options}
    options["sanitize_overflow"] = False
    try:
        parsed, types, constants, _ = kernel._pack_args(_backend(), options, arguments, known, None)
    except (KeyError, AssertionError) as error:
        raise CompileError(str(error)) from None
    try:
        return _compiled(ASTSource(kernel, types, constants), parsed)
    except CompilationError as error:
        reason = _in_one_line(error)
    if _needs_sixteen_bits(kernel, types, constants, parsed):
        raise UnsupportedError(f"It needs bfloat16, where a twin has float32 ({reason})")
    raise CompileError(reason)


def _in_one_line(error: Any) -> str:
    """Say why a kernel does not compile. Triton takes a page for each helper on the way."""
    while isinstance(error.__cause__, CompilationError):
        error = error.__cause__
    line = error.src.splitlines()[getattr(error.node, "lineno", 1) - 1].strip()
    reason = " ".join(str(error.error_message or type(error).__name__).split())
    return f"{reason}, at `{line}`"


def _needs_sixteen_bits(kernel: Any, types: dict[str, Any], constants: Any, options: Any) -> bool:
    """Say whether a kernel compiles once `tl.bfloat16`, or some of its tensors, have 16 bits."""
    wide = [name for name, kind in types.items() if kind == "*fp32"]
    _Generator.sees_true_types = True
    try:
        for narrow in ([], wide, *([name] for name in wide)):
            source = ASTSource(kernel, types | dict.fromkeys(narrow, "*bf16"), constants)
            try:
                _compiled(source, options)
            except CompilationError:
                continue
            return True
    finally:
        _Generator.sees_true_types = False
    return False


@contextlib.contextmanager
def _our_generator() -> Iterator[None]:
    with _COMPILING, knobs.runtime.scope():
        knobs.runtime.interpret = False
        code_generator.CodeGenerator = _Generator
        try:
            yield
        finally:
            code_generator.CodeGenerator = _STOCK_GENERATOR


def _compiled(source: Any, options: Any) -> str:
    backend = _backend()
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    helpers = backend.get_codegen_implementation(options)
    with _our_generator():
        module = source.make_ir(backend.target, options, helpers, backend.get_module_map(), context)
    manager = ir.pass_manager(context)
    passes.common.add_inliner(manager)
    passes.ttir.add_rewrite_tensor_descriptor_to_pointer(manager)
    passes.common.add_canonicalizer(manager)
    passes.common.add_cse(manager)
    passes.common.add_licm(manager)
    passes.common.add_symbol_dce(manager)
    manager.run(module, "graphgate")
    return str(module.str_nodebug())
