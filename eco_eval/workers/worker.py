"""The program that runs users' functions in their own interpreter, and reports what they use.

Nothing is installed there, so this is one file for Python 3.10 or later, and it imports only the standard library.
Importing it changes nothing: `evaluate()` uses its `Runner` in the caller's process.

Each message is a line of JSON. The first one in holds the settings. Those that follow are
`["calls", function, calls]` and `["typed", line]`. Each one out is `[kind, the call's number, seconds, content]`.
"""

from __future__ import annotations

import glob
import io
import json
import os
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial, reduce
from importlib import import_module
from importlib.machinery import SourceFileLoader
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future
    from types import FrameType

Function = Callable[..., Any]
Reply = Callable[[str, int, float, bytes], None]
TICK = 0.1
INSTANT = 0.0002
"""The seconds under which sending a call's result costs more than the call did."""
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
INSTALLED = re.compile(r"[/\\](site|dist)-packages([/\\]|$)")


# What a function is given, and what it gives back.


class Context:
    """What a Python target is told besides its inputs."""

    def __init__(self, serving: str, case: str, replicate: int, run_mode: str, session: str) -> None:
        self._encoded, self.case, self.replicate, self.run_mode = serving, case, replicate, run_mode
        if session:
            self.session = session

    def __getattr__(self, name: str) -> Any:
        """These two are made on first use, since many targets need neither."""
        if name not in ("serving", "session"):
            raise AttributeError(f"the context has no {name}. It has serving, case, replicate, run_mode and session")
        self.__dict__[name] = json.loads(self._encoded) if name == "serving" else str(import_module("uuid").uuid4())
        return self.__dict__[name]

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)


class CaseCopy(dict[str, Any]):
    """A case for a user's scorer, which may write `case.name` or `case["name"]`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


async def call_plainly(call: Function, *arguments: Any) -> Any:
    return await call(*arguments)


async def call_target(call: Function, inputs: Any, context: list[Any] | None, earlier_turns: Iterable[Any] = ()) -> Any:
    """A worker that took over in the middle of a conversation is given the earlier turns first."""
    told = [Context(*context)] if context else []
    for earlier in earlier_turns:
        await call(earlier, *told)
    return await call(inputs, *told)


async def call_scorer(
    call: Function, values: dict[str, Any], roles: list[str], named: dict[str, str], options: Any
) -> Any:
    if "case" in values:
        values["case"] = CaseCopy(values["case"])
    return await call(
        *[values[role] for role in roles], **{name: values[role] for name, role in named.items()}, **options
    )


async def call_tool(call: Function, name: str, arguments: Any, *state: Any) -> Any:
    """A tool that fails may have changed the state first, so the state is sent back either way."""
    try:
        result = await call(name, arguments, *state)
        text = result if isinstance(result, str) else _encoder(partial(as_plain, otherwise=str), True)(result)
        return {"result": text, "state": state}
    except (Exception, SystemExit) as error:
        return {"error": f"{type(error).__name__}: {error}", "state": state}


STYLES: dict[str, Function] = {"plain": call_plainly, "target": call_target, "scorer": call_scorer, "tool": call_tool}


def as_plain(value: Any, otherwise: Function | None = None) -> Any:
    """The JSON form of a library's value, found without importing that library."""
    kinds = {kind.__name__ for kind in type(value).__mro__}
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if "BaseModel" in kinds:  # pydantic 1
        return value.dict()
    if hasattr(value, "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in import_module("dataclasses").fields(value)}
    if isinstance(value, bytes | bytearray | memoryview):
        return import_module("base64").b64encode(value).decode()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset | deque):
        return list(value) if isinstance(value, deque) else sorted(value, key=repr)
    if "Enum" in kinds:
        return value.value
    if kinds & {"date", "time"}:
        return value.isoformat()
    if "Fraction" in kinds:
        return float(value)
    if kinds & {"Decimal", "UUID", "PurePath", "timedelta", "AnyUrl"}:
        return str(value)
    if otherwise:
        return otherwise(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _encoder(default: Function, allow_nan: bool) -> Callable[[Any], str]:
    return json.JSONEncoder(allow_nan=allow_nan, ensure_ascii=False, separators=(",", ":"), default=default).encode


to_json = _encoder(as_plain, allow_nan=False)


def failure(text: str, error: BaseException | None = None) -> bytes:
    """A failed call's content. It points at the last line of the user's own that the error came through."""
    from traceback import extract_tb, format_exception_only, format_list

    frames = [each for each in extract_tb(error.__traceback__) if each.filename != __file__] if error else []
    frames = [each for each in frames if not each.filename.startswith(("<frozen", f"{STANDARD_LIBRARY}importlib"))]
    own = [each for each in frames if not is_library(each.filename) and each.filename[0] != "<"]
    ours = [kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "eco_eval.errors"]
    content = {
        "text": str(error) if ours else text,
        "place": f"{own[-1].filename}:{own[-1].lineno}" if own and not ours else "",
        "traceback": "".join([*format_list(frames), *format_exception_only(type(error), error)]) if frames else "",
        "kinds": ours,
    }
    return json.dumps(content, ensure_ascii=False).encode(errors="replace")


def parameters_of(function: Function) -> list[tuple[str, int, str]]:
    """Each parameter's name and kind, and whether its default is `missing`, `none` or `other`."""
    import inspect

    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a compiled function may not say
        return [("argument", 0, "missing")]
    return [
        (each.name, each.kind, "missing" if each.default is each.empty else "none" if each.default is None else "other")
        for each in parameters
    ]


# Calling.


class Loop:
    """One event loop for all async functions, since an async client belongs to the loop that first used it."""

    def __init__(self, running: AbstractEventLoop | None = None) -> None:
        self._loop, self._turn, self._asked = running, threading.Lock(), 0.0
        self.was_blocked = False

    def start(self, coroutine: Coroutine[Any, Any, Any]) -> Future[Any]:
        import asyncio

        with self._turn:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def seconds_blocked(self) -> float:
        """For how long a call has kept the loop to itself, as far as asking now and then can tell."""
        if asked := self._asked:
            self.was_blocked |= time.monotonic() - asked > 0.5
            return time.monotonic() - asked
        if self._loop:
            self._asked = time.monotonic()
            self._loop.call_soon_threadsafe(setattr, self, "_asked", 0.0)
        return 0


class Runner:
    """Calls one function, `width` calls at a time, and replies once to each call.

    A lane makes one call after another. It is a task on the loop for an async function, and otherwise a thread.
    """

    def __init__(self, function: Function, width: int, timeout: float, loop: Loop, reply: Reply) -> None:
        from inspect import iscoroutinefunction

        self._function, self._width, self._timeout, self._loop, self._reply = function, width, timeout, loop, reply
        self._is_async = iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__)
        self.waiting: SimpleQueue[Any] = SimpleQueue()
        self._lanes = 0
        self._turn = threading.Lock()
        self._started: dict[int, float] = {}
        self._cancel: dict[int, Callable[[], object]] = {}

    def start(self, calls: Iterable[Any]) -> None:
        """Each call is its number, its style and its arguments."""
        with self._turn:
            for call in calls:
                self.waiting.put(call)
            wanted = max(min(self._width, self.waiting.qsize() + len(self._started) + 1) - self._lanes, 0)
            self._lanes += wanted
        for _ in range(wanted):
            if self._is_async:
                self._loop.start(self._work_on_the_loop())
            else:
                threading.Thread(target=self._work_in_a_thread, daemon=True).start()

    def stop(self) -> None:
        self._function = _stopped
        for _ in range(0 if self._is_async else self._lanes):
            self.waiting.put(None)

    def give_up_on_overdue(self) -> None:
        """A coroutine is cancelled. A thread cannot be, so the reply says `hung`. Either way it gets a new lane."""
        now = time.perf_counter()
        for number, started in self._started.copy().items():
            if now - started > self._timeout and self._started.pop(number, None) is not None:
                if cancel := self._cancel.get(number):
                    cancel()
                self._reply("failed" if cancel else "hung", number, now - started, self._timed_out())
                with self._turn:
                    self._lanes -= 1
                self.start(())

    def give_up_on_waiting(self, seconds_blocked: float) -> None:
        """For a loop that is blocked in a process which cannot be replaced."""
        with suppress(Empty):
            while self._is_async and seconds_blocked > self._timeout:
                self._reply("failed", self.waiting.get_nowait()[0], self._timeout, self._timed_out())

    def _work_in_a_thread(self) -> None:
        async def work() -> None:
            while (call := self.waiting.get()) and await self._make(*call):
                pass

        with suppress(StopIteration):  # in a thread nothing is really awaited, so one step runs it to its end
            work().send(None)

    async def _work_on_the_loop(self) -> None:
        import asyncio

        task: Any = asyncio.current_task()
        cancel = partial(task.get_loop().call_soon_threadsafe, task.cancel)
        while True:
            with self._turn:
                if self.waiting.empty():
                    self._lanes -= 1
                    return
                call = self.waiting.get()
            self._cancel[call[0]] = cancel
            if not await self._make(*call):
                return

    async def _make(self, number: int, style: str, arguments: list[Any]) -> bool:
        """False if the call was given up on meanwhile."""
        if style == "parameters":
            self._reply("done", number, 0, to_json(parameters_of(self._function)).encode())
            return True
        self._started[number], ended = time.perf_counter(), None
        try:
            result = await STYLES[style](partial(self._call, number), *arguments)
            ended = time.perf_counter()
            kind, content = "done", to_json(result).encode()
        except BaseException as error:  # sys.exit() is that call's failure
            text = f"the output is not JSON: {error}" if ended else f"{type(error).__name__}: {error}"
            kind, content, ended = "failed", failure(text, None if ended else error), ended or time.perf_counter()
        self._cancel.pop(number, None)
        if (started := self._started.pop(number, None)) is None:
            return False
        if ended - started > self._timeout and not Keyboard.is_in_use:
            kind, content = "failed", self._timed_out()
        self._reply(kind, number, ended - started, content)
        return True

    async def _call(self, number: int, /, *arguments: Any, **options: Any) -> Any:
        if number in self._started:  # each earlier turn of a conversation has the whole timeout
            self._started[number] = time.perf_counter()
        result = self._function(*arguments, **options)
        if self._is_async:
            return await result
        if type(result) is dict or not isinstance(result, Awaitable):
            return result
        future = self._loop.start(_outcome_of(result))
        self._cancel[number] = future.cancel
        result, error = future.result()
        if error:
            raise error
        return result

    def _timed_out(self) -> bytes:
        why = ". An async function blocked the event loop, so declare it with plain `def`" * self._loop.was_blocked
        return failure(f"timed out after {self._timeout:g} s (evaluation.timeout){why}")


async def _outcome_of(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    try:
        return await awaitable, None
    except BaseException as error:  # SystemExit would stop the loop
        return None, error


def _stopped(*_: Any, **__: Any) -> None:
    raise RuntimeError("the evaluation was stopped")


class Keyboard(io.TextIOBase):
    """Standard input during `try`. Each line is asked of eco_eval, which has the terminal."""

    is_in_use = False
    """Once it is, nothing times out."""

    def __init__(self, send: Callable[[str], None]) -> None:
        self._send, self.lines = send, SimpleQueue[str]()
        self._turn = threading.RLock()

    def readline(self, size: int | None = -1, /) -> str:  # type: ignore[override]
        Keyboard.is_in_use = True
        self._send("asks")
        return self.lines.get()

    def debug(self, *_: Any, **__: Any) -> None:
        """`breakpoint()`. Calls that reach it together take turns at the prompt."""
        from pdb import Pdb

        Keyboard.is_in_use, turn = True, self._turn
        self._send("debugs")
        time.sleep(2 * TICK)  # for the progress bar to go

        class Debugger(Pdb):
            def interaction(self, *arguments: Any) -> None:
                with turn:
                    super().interaction(*arguments)

        Debugger(nosigint=True).set_trace(sys._getframe(1))


# Watching what the code uses.


def is_library(path: str) -> bool:
    return path.startswith(STANDARD_LIBRARY) or INSTALLED.search(path) is not None


def distributions() -> Iterator[tuple[str, str, str]]:
    """The name, version and metadata folder of each installed package. The first of a name is the one in use."""
    for place in sys.path:
        for folder in sorted(glob.glob(os.path.join(glob.escape(place), "*.*-info"))):
            name, _, version = os.path.basename(folder).rpartition(".")[0].partition("-")
            if version:
                yield name.lower().replace(".", "_"), version + _build_of(folder), folder


def _build_of(folder: str) -> str:
    """A package that came from a folder or from git can change while its version does not."""
    if not os.path.exists(os.path.join(folder, "direct_url.json")):
        return ""
    from hashlib import sha256

    files = sorted(
        line for line in _text_of(folder, "RECORD").splitlines() if re.match(r"(?!__editable)\w.*\.py,", line)
    )
    return f"+{sha256(''.join(files).encode()).hexdigest()[:8]}" if files else ""


def _text_of(folder: str, name: str) -> str:
    with suppress(OSError), open(os.path.join(folder, name), errors="replace") as file:
        return file.read()
    return ""


def environment() -> dict[str, Any]:
    """What eco_eval needs to know of an interpreter when it runs nothing in it."""
    found = list(distributions())
    origins = [json.loads(_text_of(folder, "direct_url.json") or "{}").get("url", "") for _, _, folder in found]
    packages = {name: version for name, version, _ in reversed(found)}
    return {"packages": packages | {"python": _python()}, "paths": sys.path, "origins": [*filter(None, origins)]}


def _python() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"


@cache
def _installers() -> dict[str, list[tuple[str, str]]]:
    """The packages that install each top-level module. Several may share one, as in `google`."""
    found: dict[str, list[tuple[str, str]]] = {}
    for name, (version, folder) in {name: rest for name, *rest in reversed(list(distributions()))}.items():
        listed = _text_of(folder, "RECORD") or _text_of(folder, "top_level.txt")
        for module in set(re.findall(r"^(\w+)(?:[/,]|\.py,|\.[\w.-]*(?:so|pyd),|$)", listed, re.MULTILINE)):
            found.setdefault(module, []).append((name, version))
    return found


def _may_be_installed(module: str) -> bool:
    """Finding a module's package reads a file of every package. One that is a single file of the user's needs none."""
    file = str(getattr(sys.modules.get(module), "__file__", ""))
    return is_library(file) or not file.endswith(f"{module}.py")


class Watch:
    """Tells eco_eval of each file, folder, variable and package that is used, and of each process that is started."""

    def __init__(self, tell: Callable[[list[str]], None]) -> None:
        self._tell, self._told = tell, set[tuple[str, ...]]()
        self._modules, self._module_count = {name.partition(".")[0] for name in sys.modules}, len(sys.modules)
        self._copying = threading.local()
        self._handlers: dict[str, Function] = {
            "open": self._opened,
            "os.listdir": self._listed,
            "os.scandir": self._listed,
            "os.remove": lambda path, folder: self._wrote(path) if folder in (None, -1) else None,
            "os.rename": lambda old, new, *_: self._wrote(old, new),
            "os.putenv": lambda name, value: self._note("assigned", os.fsdecode(name), os.fsdecode(value)),
            "subprocess.Popen": lambda _program, words, *_: self._started(words),
            "os.system": self._started,
            "os.fork": self._started,
        }

    def install(self) -> None:
        """Python has no audit event for reading a variable, loading a module or writing to a database."""
        variables: Any = type(os.environ)
        read, go_through, get_code = variables.__getitem__, variables.__iter__, SourceFileLoader.get_code

        def read_variable(environ: Any, name: Any) -> Any:
            # A copy reads every variable in order, which says nothing about what gets used.
            if (unread := getattr(self._copying, "unread", None)) and unread[0] == name:
                unread.popleft()
            elif isinstance(name, str | bytes):
                self._note("variable", os.fsdecode(name))
            return read(environ, name)

        def list_variables(environ: Any) -> Any:
            self._copying.unread = deque(names := list(go_through(environ)))
            return iter(names)

        def load_module(loader: SourceFileLoader, name: str) -> Any:
            if is_library(loader.path):
                return get_code(loader, name)
            # The bytecode cache misses an edit that keeps a file's size within one second.
            return loader.source_to_code(loader.get_data(loader.path), loader.path)

        variables.__getitem__, variables.__iter__ = read_variable, list_variables
        SourceFileLoader.get_code = load_module  # type: ignore[assignment]
        with suppress(ImportError):
            sqlite: Any = import_module("_sqlite3")
            sqlite.connect = partial(self._connect, sqlite, sqlite.connect)
        sys.addaudithook(self._on_event)
        self._note("package", "python", _python())

    def note_packages(self) -> None:
        """Called before each result is sent."""
        if len(sys.modules) == self._module_count:
            return
        count, modules = len(sys.modules), list(sys.modules)
        if any(name.startswith("multiprocessing.popen_") for name in modules):  # it starts processes unseen
            self._note("child")
        new = {name.partition(".")[0] for name in modules} - self._modules
        for module in filter(_may_be_installed, new - sys.stdlib_module_names):
            for package in _installers().get(module, ()):
                self._note("package", *package)
        self._modules, self._module_count = self._modules | new, count

    def _connect(self, sqlite: Any, connect: Function, database: Any, *arguments: Any, **options: Any) -> Any:
        def notice(action: int, table: str | None, *_: Any) -> int:
            is_writing = action in (sqlite.SQLITE_INSERT, sqlite.SQLITE_UPDATE, sqlite.SQLITE_DELETE)
            if is_writing and not str(table).startswith("sqlite_"):
                self._note("wrote", path, user)
            return 0

        name = re.sub(r"^file:(//)?|\?.*", "", os.fsdecode(database))
        if name in ("", ":memory:"):
            return connect(database, *arguments, **options)
        path, user = os.path.abspath(name), "library" if is_library(_callers()[1]) else ""
        self._note("read", path, user)
        connection = connect(database, *arguments, **options)
        connection.set_authorizer(notice)
        return connection

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if handler := self._handlers.get(event):
            # A descriptor may stand in place of a path, and the call itself may be about to fail.
            with suppress(TypeError, ValueError, OSError):
                handler(*arguments)

    def _opened(self, path: Any, _mode: Any, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._file("appended" if flags & os.O_APPEND else "wrote", path)
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self._file("read", path)

    def _wrote(self, *paths: Any) -> None:
        for path in paths:
            self._file("wrote", path)

    def _listed(self, folder: Any) -> None:
        self._file("listed", folder or ".", unless_for=("importlib", "pkgutil", "shutil"))

    def _file(self, kind: str, path: Any, unless_for: tuple[str, ...] = ("linecache",)) -> None:
        if is_library(path := os.path.abspath(os.fsdecode(path))) or path.endswith(".pyc"):
            return
        through, user = _callers()
        if not (through.intersection(unless_for) or user == __file__):
            self._note(kind, path, "library" if is_library(user) else "")

    def _started(self, words: Any = ()) -> None:
        # These three ask the machine about itself.
        if not _callers()[0] & {"platform", "ctypes", "uuid"}:
            self._note("child", *map(os.fsdecode, words[:4] if isinstance(words, list | tuple) else [words]))

    def _note(self, *sighting: str) -> None:
        if sighting not in self._told:
            self._tell(list(sighting))
            self._told.add(sighting)


def _callers() -> tuple[set[str], str]:
    """The standard modules that an event came through, and the file of the code that called them."""
    through = set[str]()
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    while frame and (module := str(frame.f_globals.get("__name__")).partition(".")[0]) in sys.stdlib_module_names:
        through.add(module.replace("_frozen_importlib_external", "importlib"))
        frame = frame.f_back
    is_ours = frame is not None and frame.f_code.co_name == "distributions"
    file = frame.f_code.co_filename if frame else ""
    return through, "" if file == __file__ and not is_ours else file


# The process.


def load(reference: str) -> Function:
    module, _, attribute = reference.partition(":")
    own = os.path.join(sys.path[0], f"{module}.py")
    if module in sys.modules and os.path.isfile(own) and getattr(sys.modules[module], "__file__", "") != own:
        raise ImportError(f"{own} has the name of a module that is already imported. Rename the file")
    function: Any = reduce(getattr, attribute.split("."), import_module(module))
    if not callable(function):
        raise TypeError(f"it is a {type(function).__name__}, not a function")
    return function


class Server:
    """Takes the process's standard input and output for its messages, so that users' code cannot disturb them."""

    def __init__(self) -> None:
        self._in, self._out = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._loads: SimpleQueue[Any] = SimpleQueue()
        self._runners: dict[tuple[Any, ...], Runner] = {}
        self._loop, self._keyboard = Loop(), Keyboard(self._send)
        self._watch = Watch(self._tell)
        self._process = os.getpid()

    def serve(self) -> None:
        """Modules are imported on the main thread, where they may set signal handlers."""
        settings = json.loads(self._in.readline())
        sys.path[:] = [settings["folder"], *sys.path, *settings["paths"]]
        sys.argv[:] = [""]
        if settings["interactive"]:
            sys.stdin, sys.breakpointhook = self._keyboard, self._keyboard.debug
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._leave_the_pipes)
        self._out.write(b"\n")  # a sitecustomize may have printed half a line
        self._watch.install()
        for job in (self._listen, self._keep_time):
            threading.Thread(target=job, daemon=True).start()
        self._send("loading", content=b'""')
        while waiting := self._loads.get():
            self._load_and_start(*waiting)

    def _listen(self) -> None:
        for line in self._in:
            kind, subject, *calls = json.loads(line)
            if kind == "typed":
                self._keyboard.lines.put(subject)
            elif runner := self._runners.get(tuple(subject)):
                runner.start(*calls)
            else:
                self._loads.put((tuple(subject), *calls))
        self._loads.put(None)

    def _load_and_start(self, key: tuple[str, int, float], calls: list[Any]) -> None:
        """The key is a function's reference, width and timeout."""
        if key not in self._runners:
            self._send("loading", content=to_json(key[0]).encode())
            try:
                self._runners[key] = Runner(load(key[0]), key[1], key[2], self._loop, partial(self._reply, key))
            except BaseException as error:
                self._watch.note_packages()
                for number, *_ in calls:
                    self._send("unloadable", number, 0, failure(f"{type(error).__name__}: {error}", error))
                return
            finally:
                self._send("loading", content=b'""')
        self._runners[key].start(calls)

    def _tell(self, sighting: list[str]) -> None:
        """A variable may be a secret, which eco_eval must know before the system can print it."""
        self._send("saw", content=json.dumps(sighting).encode(), now=sighting[0] == "assigned")

    def _reply(self, key: tuple[str, int, float], kind: str, number: int, seconds: float, content: bytes) -> None:
        self._watch.note_packages()
        can_wait = kind == "done" and seconds < INSTANT and not self._runners[key].waiting.empty()
        self._send(kind, number, seconds, content, now=not can_wait)

    def _send(self, kind: str, number: int = 0, seconds: float = 0, content: bytes = b"null", now: bool = True) -> None:
        if os.getpid() == self._process:
            with suppress(OSError):  # eco_eval has gone, and this process is about to
                self._out.write(b'["%s",%d,%.6f,%s]\n' % (kind.encode(), number, seconds, content))
                if now:
                    self._out.flush()

    def _keep_time(self) -> None:
        """When the beats stop, eco_eval knows that a call has frozen the process or its loop."""
        while True:
            time.sleep(TICK)
            if Keyboard.is_in_use:
                self._send("beat")
            elif not self._loop.seconds_blocked():
                self._send("beat")
                for runner in list(self._runners.values()):
                    runner.give_up_on_overdue()

    def _leave_the_pipes(self) -> None:
        """A forked child that kept them open would hide this process's death."""
        for pipe in (self._in, self._out):
            os.dup2(0, pipe.fileno())


if __name__ == "__main__":
    sys.path[:] = [place for place in sys.path if place != os.path.dirname(os.path.realpath(__file__))]
    if sys.argv[1:]:
        print("\n" + json.dumps(environment()))
    else:
        Server().serve()
        import_module("gc").freeze()  # collecting a large application's objects would only delay its exit
