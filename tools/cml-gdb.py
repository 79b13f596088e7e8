"""libcml's threads in gdb: `source cml-gdb.py`, then `cml threads` and `cml backtrace`.

It needs the library's debugging information. It only reads the program, so it works on core files too.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import gdb
import gdb.unwinder

FOREVER = 2**63 - 1

# The stack pointer, the program counter and the frame pointer: all that a context switch keeps.
REGISTERS = {"i386:x86-64": ("rsp", "rip", "rbp"), "aarch64": ("sp", "pc", "x29")}


def library_scope(function: str) -> gdb.Block:
    """The names of the library's file that defines the function. The program may use the same ones."""
    symbol = gdb.lookup_global_symbol(function) or gdb.lookup_static_symbol(function)
    if symbol is None:
        raise gdb.GdbError("libcml is not loaded yet, or has no debugging information: build it with -g.")
    return symbol.symtab.static_block()


def containers(head: gdb.Value, container: gdb.Type, field: str) -> Iterator[gdb.Value]:
    """The structs that an intrusive list links through their field."""
    offset = container[field].bitpos // 8
    link = head["next"]
    while link != head.address:
        yield gdb.Value(int(link) - offset).cast(container.pointer()).dereference()
        link = link["next"]


def text(pointer: gdb.Value) -> str:
    return "".join(c if c.isprintable() else "?" for c in pointer.string("utf-8", "replace"))


def thread_label(fields: gdb.Value) -> str:
    kind = "thread" if fields["scheduler"] else "outside thread"
    name = f' "{text(fields["name"])}"' if fields["name"] else ""
    site = f" (spawned at {text(fields['site'])})" if fields["site"] else ""
    return kind + name + site


def describe_holder(source: gdb.Value) -> str:
    """Names the holder of a mutex, the only kind of object that has one."""
    if not source["kind"]["holder"]:
        return ""
    scope = library_scope("cml_mutex_new_raw")
    holder = source.cast(gdb.lookup_type("struct cml_mutex", scope).pointer())["holder"]
    if not holder or holder == gdb.lookup_symbol("abandoned", scope)[0].value().address:
        return ""
    return f", held by {thread_label(holder.dereference())}"


def describe_offer(offer: gdb.Value) -> str:
    source = offer["object"]
    label = text(source["label"]) + describe_holder(source) if source else "a descriptor"
    return f"{text(offer['source']['purpose'])} {label}"


@dataclass
class Thread:
    number: int
    fields: gdb.Value

    @property
    def is_parked(self) -> bool:
        return int(self.fields["context"]["stack_pointer"]) != 0

    def state(self) -> str:
        fields = self.fields
        if not self.is_parked:
            return "is running"
        if fields["life"]["is_in_blocking_call"]:
            return "is in cml_blocking"
        if not fields["task"]["waiting"]:
            return "is ready to run"
        offers = [fields["wait"]["offers"][i] for i in range(int(fields["wait"]["offer_count"]))]
        events = [describe_offer(offer) for offer in offers if offer["source"]]
        durations = [int(offer["amount"]) for offer in offers if not offer["source"]]
        has_timer = any(offer["has_timer"] for offer in offers) or any(time not in (0, FOREVER) for time in durations)
        if has_timer or int(fields["wait"]["deadline"]) != FOREVER:
            events.append("for a timer")
        return "waits " + (", or ".join(events) or "on cml_never or a timer of CML_FOREVER")

    def __str__(self) -> str:
        return f"{self.number} {thread_label(self.fields)} {self.state()}"


def all_threads() -> list[Thread]:
    """The threads that have started, in every run."""
    scope = library_scope("cml_registry_add")
    run_type = gdb.lookup_type("Run", scope).strip_typedefs()
    green_type = gdb.lookup_type("Green", library_scope("cml_each_thread")).strip_typedefs()
    threads: list[Thread] = []
    for run in containers(gdb.lookup_symbol("runs", scope)[0].value(), run_type, "link"):
        scheduler = run["scheduler"]
        for i in range(int(scheduler["worker_count"])):
            roster = scheduler["workers"][i]["roster"]
            for part in range(roster.type.range()[1] + 1):
                for green in containers(roster[part], green_type, "roster_link"):
                    threads.append(Thread(len(threads) + 1, green["thread"]))
    return threads


@dataclass
class FrameId:
    sp: gdb.Value
    pc: gdb.Value


class Graft(gdb.unwinder.Unwinder):
    """Makes a parked context the caller of the innermost frame. gdb then unwinds it, and no register is written."""

    def __init__(self) -> None:
        super().__init__("libcml")
        self.saved: tuple[int, ...] | None = None

    def __call__(self, pending: gdb.PendingFrame) -> gdb.UnwindInfo | None:
        if self.saved is None:
            return None
        saved, self.saved = self.saved, None
        names = REGISTERS[pending.architecture().name()]
        values = [gdb.Value(value).cast(pending.read_register(name).type) for name, value in zip(names, saved)]
        info = pending.create_unwind_info(FrameId(gdb.Value(saved[0] - 16), pending.read_register(names[1])))
        for name, value in zip(names, values):
            info.add_saved_register(name, value)
        return info

    @contextmanager
    def frames_of(self, context: gdb.Value) -> Iterator[gdb.Frame]:
        """Gives the innermost frame of the context."""
        selected = gdb.selected_frame().level()
        gdb.invalidate_cached_frames()
        # gdb looks a caller up by the address before its own, and the switch hides the frame up to `resume_at`.
        self.saved = (int(context["stack_pointer"]), int(context["resume_at"]) + 4, int(context["frame_pointer"]))
        try:
            frame = gdb.newest_frame()
            while frame.type() == gdb.INLINE_FRAME:
                frame = frame.older()
            yield frame.older()
        finally:
            self.saved = None
            gdb.invalidate_cached_frames()
            gdb.execute(f"select-frame level {selected}")


def print_frames(frame: gdb.Frame, with_variables: bool) -> None:
    level = 0
    while True:
        place = frame.find_sal()
        where = f"at {place.symtab.filename}:{place.line}" if place.symtab else f"at {frame.pc():#x}"
        print(f"#{level:<2} {frame.name() or '??'} {where}")
        if with_variables and frame.function():
            frame.select()
            for line in (gdb.execute(f"info {kind} -q", to_string=True) for kind in ("args", "locals")):
                print("".join(f"        {part}\n" for part in line.splitlines()), end="")
        if frame.older() is None:
            break
        frame, level = frame.older(), level + 1
    if frame.unwind_stop_reason() != gdb.FRAME_UNWIND_OUTERMOST:
        print(f"Backtrace stopped: {gdb.frame_stop_reason_string(frame.unwind_stop_reason())}")


class Prefix(gdb.Command):
    """Commands for libcml's threads."""

    def __init__(self) -> None:
        super().__init__("cml", gdb.COMMAND_STACK, prefix=True)


class ListThreads(gdb.Command):
    """List libcml's threads, and what each one waits on.

    Usage: cml threads
    The numbers hold until the program goes on."""

    def __init__(self) -> None:
        super().__init__("cml threads", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        print("\n".join(map(str, all_threads())) or "No run is in progress.")


class Backtrace(gdb.Command):
    """Print the backtraces of libcml's parked threads.

    Usage: cml backtrace [-full] [NUMBER | NAME]
    Without a number from "cml threads" or a name it prints all. -full adds each frame's variables."""

    def __init__(self, graft: Graft) -> None:
        super().__init__("cml backtrace", gdb.COMMAND_STACK)
        self.graft = graft

    def invoke(self, argument: str, from_tty: bool) -> None:
        words = gdb.string_to_argv(argument)
        wanted = " ".join(word for word in words if word != "-full")
        threads = [
            thread
            for thread in all_threads()
            if wanted in ("", str(thread.number)) or (thread.fields["name"] and wanted == text(thread.fields["name"]))
        ]
        if not threads:
            raise gdb.GdbError('There is no such thread: see "cml threads".')
        for thread in threads:
            print(thread)
            if thread.is_parked:
                with self.graft.frames_of(thread.fields["context"]) as frame:
                    print_frames(frame, "-full" in words)
            else:
                print('It is on an OS thread: see "thread apply all backtrace".')


def register() -> None:
    graft = Graft()
    gdb.unwinder.register_unwinder(None, graft, replace=True)
    Prefix()
    ListThreads()
    Backtrace(graft)


register()
