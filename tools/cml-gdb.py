"""libcml in gdb: `source cml-gdb.py`, then `cml threads`, `cml backtrace` and `cml channel`.

The script needs the library's debugging information. It only reads the program, so it works on core files too.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import gdb
import gdb.unwinder

FOREVER = 2**63 - 1
UNBOUNDED = 2**64 - 1

# The stack pointer, the program counter and the frame pointer: all that a context switch keeps.
REGISTERS = {"i386:x86-64": ("rsp", "rip", "rbp"), "aarch64": ("sp", "pc", "x29")}


# Reading the library's data


class Module:
    """The names in the library's source file that defines a function. The program may use the same names."""

    def __init__(self, function: str) -> None:
        symbol = gdb.lookup_global_symbol(function) or gdb.lookup_static_symbol(function)
        if symbol is None:
            raise gdb.GdbError("libcml is not loaded yet, or has no debugging information: build it with -g.")
        self.block = symbol.symtab.static_block()

    def type(self, name: str) -> gdb.Type:
        return gdb.lookup_type(name, self.block).strip_typedefs()

    def value(self, name: str) -> gdb.Value:
        return gdb.lookup_symbol(name, self.block)[0].value()


def value_at(address: gdb.Value | int, value_type: gdb.Type) -> gdb.Value:
    return gdb.Value(int(address)).cast(value_type.pointer()).dereference()


def container_of(member: gdb.Value, container: gdb.Type, field: str) -> gdb.Value:
    return value_at(int(member) - container[field].bitpos // 8, container)


def chain(first: gdb.Value, field: str) -> Iterator[gdb.Value]:
    """Yields the pointers of a singly linked list."""
    while first:
        yield first
        first = first[field]


def containers(head: gdb.Value, container: gdb.Type, field: str) -> Iterator[gdb.Value]:
    """Yields the structs that a List links through their field."""
    link = head["next"]
    while link != head.address:
        yield container_of(link, container, field)
        link = link["next"]


def elements(array: gdb.Value, count: gdb.Value | None = None) -> list[gdb.Value]:
    """Returns `count` elements from a pointer on, or all the elements of an array."""
    return [array[i] for i in range(array.type.range()[1] + 1 if count is None else int(count))]


def text(pointer: gdb.Value) -> str:
    return "".join(c if c.isprintable() else "?" for c in pointer.string("utf-8", "replace"))


def is_saved(context: gdb.Value) -> bool:
    return int(context["stack_pointer"]) != 0


# Threads. The words are those of src/debug/report.c.


def is_outside(thread: gdb.Value) -> bool:
    return not thread["scheduler"]


def thread_label(thread: gdb.Value) -> str:
    if is_outside(thread):
        host = container_of(thread.address, Module("cml_host_attach").type("Host"), "outside")
        if host["caller"]:
            return f"a blocking call of {thread_label(host['caller'].dereference())}"
        return f"outside thread {int(host['os_thread_id'])}"
    name = f' "{text(thread["name"])}"' if thread["name"] else ""
    site = f" (spawned at {text(thread['site'])})" if thread["site"] else ""
    return f"thread{name}{site}"


def describe_holder(awaited: gdb.Value) -> str:
    """Names the holder of a mutex, or of a condition's mutex."""
    is_condition = bool(awaited["kind"]["mutex"])
    if not is_condition and not awaited["kind"]["holder"]:
        return ""
    if is_condition:
        awaited = value_at(awaited, Module("cml_condition_new_raw").type("struct cml_condition"))["mutex"]
    module = Module("cml_mutex_new_raw")
    holder = value_at(awaited, module.type("struct cml_mutex"))["holder"]
    if not holder or holder == module.value("cml_ended_holder").address:
        return ""
    return f", {'whose mutex is ' if is_condition else ''}held by {thread_label(holder.dereference())}"


def describe_offer(offer: gdb.Value) -> str:
    awaited = offer["object"]
    label = text(awaited["label"]) + describe_holder(awaited) if awaited else "a descriptor"
    return f"{text(offer['source']['purpose'])} {label}"


@dataclass
class Thread:
    number: int
    fields: gdb.Value
    os_thread_id: int | None  # of the OS thread that has the thread's innermost frames; None if the thread is parked

    def offers(self) -> list[gdb.Value]:
        """Returns the offers of the thread's wait, once the thread has finished writing them."""
        fields = self.fields
        if is_outside(fields):
            host = container_of(fields.address, Module("cml_host_attach").type("Host"), "outside")
            is_asleep = bool(host["locker"]["dormant"])
        else:
            is_asleep = is_saved(fields["context"])
        is_waiting = is_asleep and fields["task"]["waiting"]
        return elements(fields["wait"]["offers"], fields["wait"]["offer_count"]) if is_waiting else []

    def state(self) -> str:
        fields = self.fields
        offers = self.offers()
        if not offers and not is_saved(fields["context"]):
            return "is running"
        if fields["life"]["is_in_blocking_call"]:
            return "is in cml_blocking"
        if not fields["task"]["waiting"]:
            return "is ready to run"
        events = [describe_offer(offer) for offer in offers if offer["source"]]
        durations = [int(offer["amount"]) for offer in offers if not offer["source"]]
        has_timer = any(offer["has_timer"] for offer in offers) or any(time not in (0, FOREVER) for time in durations)
        if has_timer or int(fields["wait"]["deadline"]) != FOREVER:
            events.append("for a timer")
        return "waits " + (", or ".join(events) or "on cml_never or a timer of CML_FOREVER")

    def __str__(self) -> str:
        return f"{self.number} {thread_label(self.fields)} {self.state()}"


def green_threads() -> Iterator[gdb.Value]:
    registry = Module("cml_registry_add")
    green_type = Module("cml_each_thread").type("Green")
    for run in containers(registry.value("runs"), registry.type("Run"), "link"):
        for worker in elements(run["scheduler"]["workers"], run["scheduler"]["worker_count"]):
            for roster in elements(worker["roster"]):
                yield from (green["thread"] for green in containers(roster, green_type, "roster_link"))


def all_threads() -> list[Thread]:
    """Returns the started threads of every run, and then the outside threads that wait or are in a branch."""
    module = Module("cml_host_attach")
    hosts = list(containers(module.value("attached_hosts"), module.type("Host"), "link"))
    os_thread_ids = {int(host["current"]): int(host["os_thread_id"]) for host in hosts}
    outside = [host["outside"] for host in hosts]
    threads = [*green_threads(), *(t for t in outside if t["task"]["waiting"] or t["wait"]["strand"]["stack"])]
    return [
        Thread(number, thread, None if is_saved(thread["context"]) else os_thread_ids.get(int(thread.address)))
        for number, thread in enumerate(threads, 1)
    ]


# Branches; see src/choice/tree.h


def branch_path(branch: gdb.Value) -> tuple[int, ...]:
    """Returns a branch's index in its choice, after the indexes of the undecided branches around it."""
    owner = branch["level"]["owner"]
    return (*(branch_path(owner) if owner else ()), int(branch["index"]))


def branch_name(branch: gdb.Value) -> str:
    return "branch " + ".".join(map(str, branch_path(branch)))


@dataclass
class Branches:
    """The branches of one thread's open choices."""

    entered: list[gdb.Value]  # the branch that the thread is in, the branch that chose that one, and so on
    parked: list[gdb.Value]  # the others that have not ended

    @staticmethod
    def of(thread: gdb.Value) -> Branches:
        module = Module("cml_choose_tree")
        branch_mark, root_mark = (int(module.value(name).address) for name in ("end_failed_branch", "abandon_root"))
        entered: list[gdb.Value] = []
        levels: list[gdb.Value] = []
        for scope in chain(thread["wait"]["strand"]["scope"], "outer"):
            if int(scope["unwind"]) == branch_mark:
                entered.append(container_of(scope, module.type("Branch"), "scope").address)
                levels.append(entered[-1]["level"])
            elif int(scope["unwind"]) == root_mark:
                root = container_of(scope, module.type("Root"), "scope")
                levels += [root["level"].address, *inner_levels(root["tree"])]
        listed = (b for level in levels for b in (*chain(level["branches"], "next"), level["winner"]) if b)
        parked = {int(b): b for b in listed if is_saved(b["context"]) and not b["has_ended"]}
        return Branches(entered, sorted(parked.values(), key=branch_path))


def inner_levels(tree: gdb.Value) -> list[gdb.Value]:
    """Returns the waits inside a choice's branches. Once the choice is decided, some of those may have ended."""
    levels: dict[int, gdb.Value] = {}
    for origin in [] if tree["is_decided"] else elements(tree["origins"], tree["count"]):
        level = origin["level"]
        while level["owner"] and int(level) not in levels:
            levels[int(level)] = level
            level = level["owner"]["level"]
    return list(levels.values())


# Frames


@dataclass
class FrameId:
    sp: gdb.Value
    pc: gdb.Value


class Graft(gdb.unwinder.Unwinder):
    """Makes a saved context the caller of the innermost frame. gdb then unwinds it, and no register is written."""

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
        """Yields the innermost frame of the context."""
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


@contextmanager
def selection_kept() -> Iterator[None]:
    """Selects the user's OS thread and frame again afterwards."""
    os_thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        yield
    finally:
        os_thread.switch()
        gdb.execute(f"select-frame level {level}")


@dataclass
class StackPrinter:
    graft: Graft
    with_variables: bool

    def print_frames(self, frame: gdb.Frame) -> None:
        level = 0
        while True:
            place = frame.find_sal()
            where = f"at {place.symtab.filename}:{place.line}" if place.symtab else f"at {frame.pc():#x}"
            print(f"#{level:<2} {frame.name() or '??'} {where}")
            if self.with_variables and frame.function():
                frame.select()
                for lines in (gdb.execute(f"info {kind} -q", to_string=True) for kind in ("args", "locals")):
                    print("".join(f"        {line}\n" for line in lines.splitlines()), end="")
            if frame.older() is None:
                break
            frame, level = frame.older(), level + 1
        if frame.unwind_stop_reason() != gdb.FRAME_UNWIND_OUTERMOST:
            print(f"Backtrace stopped: {gdb.frame_stop_reason_string(frame.unwind_stop_reason())}")

    def print_context(self, context: gdb.Value) -> None:
        if not is_saved(context):
            print("The program has stopped in the middle of a switch, so there are no frames to show.")
            return
        with self.graft.frames_of(context) as frame:
            self.print_frames(frame)

    def print_thread(self, thread: Thread) -> None:
        print(thread)
        os_thread = next((t for t in gdb.selected_inferior().threads() if t.ptid[1] == thread.os_thread_id), None)
        if os_thread:
            os_thread.switch()
            self.print_frames(gdb.newest_frame())
        else:
            self.print_context(thread.fields["context"])
        branches = Branches.of(thread.fields)
        for branch in branches.entered:
            print(f"The frames above are {branch_name(branch)} of the choice at:")
            self.print_context(branch["level"]["context"])
        for branch in branches.parked:
            print(f"Parked {branch_name(branch)}:")
            self.print_context(branch["context"])


# Channels


@dataclass
class Contents:
    kind: str
    is_closed: bool
    length: int
    addresses: Iterator[int]  # of the values, oldest first


def with_capacity(kind: str, capacity: gdb.Value) -> str:
    return f"unbounded {kind}" if int(capacity) == UNBOUNDED else f"{kind} of capacity {int(capacity)}"


def read_rendezvous(channel: gdb.Value, size: int) -> Contents:
    return Contents("rendezvous channel", int(channel["waiters"][0]["length"]) == 2**32 - 1, 0, iter(()))


def read_bounded(channel: gdb.Value, size: int) -> Contents:
    sending, receiving = elements(channel["ends"])
    length = (int(sending["done"]) - int(receiving["done"])) % 2**64
    ring, ring_size = int(channel["ring"].address), int(channel["wrap_at"]) - int(channel["ring"].address)
    addresses = (ring + (int(receiving["cursor"]) - ring + i * size) % max(ring_size, 1) for i in range(length))
    return Contents(with_capacity("channel", channel["capacity"]), bool(channel["closed"]), length, addresses)


def read_unbounded(channel: gdb.Value, size: int) -> Contents:
    module = Module("cml_unbounded_new")
    broken = int(Module("cml_segments_init").value("VERDICT_BROKEN"))
    addresses: list[int] = []
    segment = channel["segments"]["ends"][1].cast(module.type("Segment").pointer())
    while segment:
        tickets, count, values = segment["tickets"][1], int(segment["count"]), int(segment["values"])
        first = int(tickets["own"] if int(tickets["next"]) >= 2**63 else tickets["next"])
        cells = bytes(gdb.selected_inferior().read_memory(int(segment["cells"].address), 2 * count))
        addresses += (values + i * size for i in range(first, count) if cells[2 * i] and cells[2 * i + 1] != broken)
        segment = None if segment["next"] == segment else segment["next"]
    is_closed = bool(int(channel["state"]) & int(module.value("CLOSED")))
    return Contents("unbounded channel", is_closed, len(addresses), iter(addresses))


def read_backlog(kind: str, is_closed: bool, backlog: gdb.Value, cursor: gdb.Value) -> Contents:
    length = int(backlog["end"]["position"]) - int(cursor["position"])

    def addresses() -> Iterator[int]:
        first = int(cursor["cell"])
        for chunk in chain(cursor["chunk"], "next"):
            yield from (int(chunk["values"]) + i * int(backlog["size"]) for i in range(first, int(backlog["cells"])))
            first = 0

    return Contents(kind, is_closed, length, islice(addresses(), length))


def read_broadcast(channel: gdb.Value, size: int) -> Contents:
    kind = with_capacity("broadcast", channel["cut_off_at"] or channel["capacity"])
    return read_backlog(kind, bool(channel["closed"]), channel["backlog"], channel["backlog"]["oldest"])


def read_subscription(channel: gdb.Value, size: int) -> Contents:
    broadcast, cursor = channel["broadcast"], channel["cursor"]
    kind = f"subscription to {text(broadcast['channel']['object']['label'])}"
    if channel["closed"]:
        return Contents(kind, True, 0, iter(()))
    if cursor["position"] < broadcast["backlog"]["oldest"]["position"]:
        return Contents(f"{kind}, cut off", False, 0, iter(()))
    return read_backlog(kind, bool(broadcast["closed"]), broadcast["backlog"], cursor)


def cell_reader(kind: str, flag: str) -> Callable[[gdb.Value, int], Contents]:
    def read(cell: gdb.Value, size: int) -> Contents:
        addresses = [int(cell["value"].address)] if cell[flag] else []
        return Contents(kind, False, len(addresses), iter(addresses))

    return read


# By the symbol of an object's Kind: a function of the file that defines its struct, the struct, and its reader.
KINDS = {
    "cml_rendezvous_kind": ("cml_rendezvous_new", "Rendezvous", read_rendezvous),
    "cml_bounded_kind": ("cml_bounded_new", "Bounded", read_bounded),
    "cml_unbounded_kind": ("cml_unbounded_new", "Unbounded", read_unbounded),
    "cml_broadcast_kind": ("cml_broadcast_new_raw", "Broadcast", read_broadcast),
    "subscription_kind": ("cml_subscribe_raw", "Subscription", read_subscription),
    "cml_ivar_kind": ("cml_ivar_write", "Ivar", cell_reader("ivar", "written")),
    "mvar_kind": ("cml_mvar_new_raw", "Mvar", cell_reader("MVar", "full")),
}


def find_handle(words: str) -> tuple[gdb.Value, bool]:
    """Evaluates an expression, or else finds the object of that name among those that threads wait on.

    Also returns whether the values are pointers to boxes, as they are in most channels of C++ objects."""
    try:
        handle = gdb.parse_and_eval(words)
    except gdb.error as error:
        awaited = (offer["object"] for thread in all_threads() for offer in thread.offers() if offer["source"])
        handle = next((found for found in awaited if found and text(found["label"]) == words), None)
        if handle is None:
            raise gdb.GdbError(f"{error} No thread waits on an object of that name either.") from None
    if handle.type.strip_typedefs().code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        handle = handle.referenced_value()
    is_boxed = False
    if (handle.type.strip_typedefs().tag or "").startswith("cml::channel<"):
        declared = handle.type.strip_typedefs().template_argument(0).strip_typedefs()
        handle = handle["channel_"]["object_"]
        is_boxed = declared.code != type_of_handle(handle).strip_typedefs().code
    if handle.type.strip_typedefs().code not in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_INT) or not handle:
        raise gdb.GdbError(f"{words} is not a channel, an ivar or an MVar.")
    return handle, is_boxed


def type_of_handle(handle: gdb.Value) -> gdb.Type | None:
    """Returns the T of cml_chan(T), which is a pointer to an array of pointers to arrays of T."""
    layer = handle.type
    for code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ARRAY) * 2:
        if layer.strip_typedefs().code != code:
            return None
        layer = layer.strip_typedefs().target()
    return layer


def type_named(name: str) -> gdb.Type:
    return gdb.parse_and_eval(f"({name} *)0").type.target()


def type_in_label(label: str) -> gdb.Type | None:
    match = re.fullmatch(r"the \w+ of (.+) made at .+", label)
    try:
        return type_named(match[1]) if match else None
    except gdb.error:
        return None


def format_value(address: int, size: int, value_type: gdb.Type | None, is_boxed: bool) -> str:
    if value_type is not None:
        value = value_at(address, value_type)
        return str(value.dereference() if is_boxed and value else value)
    shown = min(size, gdb.parameter("print elements") or size)
    return f"bytes {bytes(gdb.selected_inferior().read_memory(address, shown)).hex(' ')}{'...' * (shown < size)}"


def waiting_offers(channel: gdb.Value, module: Module) -> Iterator[gdb.Value]:
    """Yields the offers on all of a channel's wait lists, but not stale offers, such as a notifier's."""
    for field in channel.type.fields():
        is_array = field.type.code == gdb.TYPE_CODE_ARRAY
        if (field.type.target() if is_array else field.type).name == "WaitList":
            for wait_list in elements(channel[field]) if is_array else [channel[field]]:
                offers = containers(wait_list["offers"], module.type("Offer"), "link")
                yield from (offer for offer in offers if offer["thread"]["task"]["waiting"])


def print_limited(lines: Iterator[str]) -> None:
    for line in islice(lines, gdb.parameter("print elements") or None):
        print(f"  {line}")
    if next(lines, None) is not None:
        print('  ... (see "set print elements")')


def print_channel(handle: gdb.Value, is_boxed: bool, given_type: gdb.Type | None) -> None:
    header = value_at(handle, Module("cml_retain_raw").type("Object"))
    symbol = re.match(r"\w+", gdb.execute(f"info symbol {int(header['kind'])}", to_string=True))
    if not symbol or symbol[0] not in KINDS:
        raise gdb.GdbError("That is not a channel, an ivar or an MVar.")
    function, struct, read = KINDS[symbol[0]]
    module = Module(function)
    channel = value_at(handle, module.type(struct))
    label, size = text(header["label"]), int(channel["size"] if struct == "Ivar" else channel["channel"]["size"])
    if given_type is not None and given_type.sizeof != size:
        raise gdb.GdbError(f"The values have {size} bytes, but {given_type} has {given_type.sizeof}.")
    candidates = (given_type, type_of_handle(handle), type_in_label(label))
    value_type = next((t for t in candidates if t is not None and t.sizeof == size), None)

    def show(address: int) -> str:
        return format_value(address, size, value_type, is_boxed and given_type is None)

    def describe_waiter(offer: gdb.Value) -> str:
        purpose = text(offer["source"]["purpose"])
        has_value = purpose in ("to send to", "to put into", "to swap with")
        value = f": {show(int(offer['data']))}" if has_value else ""
        return f"{thread_label(offer['thread'].dereference())} waits {purpose} it{value}"

    contents = read(channel, size)
    closed = ", closed" if contents.is_closed else ""
    print(f"{label}: {contents.kind}{closed}, {contents.length} value{'s' * (contents.length != 1)}")
    print_limited(f"[{i}] {show(address)}" for i, address in enumerate(contents.addresses))
    print_limited(map(describe_waiter, waiting_offers(channel, module)))


# Commands


class Prefix(gdb.Command):
    """Commands for libcml's threads and channels."""

    def __init__(self) -> None:
        super().__init__("cml", gdb.COMMAND_STACK, prefix=True)


class ListThreads(gdb.Command):
    """List libcml's threads, and what each one waits on.

    Usage: cml threads
    The numbers are valid until the program continues."""

    def __init__(self) -> None:
        super().__init__("cml threads", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        print("\n".join(map(str, all_threads())) or "No run is in progress.")


class Backtrace(gdb.Command):
    """Print the frames of libcml's threads, with those of their branches and choosers.

    Usage: cml backtrace [-full] [-current | NUMBER | NAME]
    NUMBER is from "cml threads", and -current means the thread on the selected OS thread. Without any of the three,
    the command prints every thread. -full adds each frame's variables."""

    def __init__(self, graft: Graft) -> None:
        super().__init__("cml backtrace", gdb.COMMAND_STACK)
        self.graft = graft

    def invoke(self, argument: str, from_tty: bool) -> None:
        words = gdb.string_to_argv(argument)
        wanted = " ".join(word for word in words if word != "-full")

        def is_wanted(thread: Thread) -> bool:
            if wanted == "-current":
                return thread.os_thread_id == gdb.selected_thread().ptid[1]
            name = thread.fields["name"]
            return wanted in ("", str(thread.number)) or (bool(name) and wanted == text(name))

        threads = list(filter(is_wanted, all_threads()))
        if not threads:
            raise gdb.GdbError('There is no such thread: see "cml threads".')
        printer = StackPrinter(self.graft, "-full" in words)
        with selection_kept():
            for thread in threads:
                printer.print_thread(thread)


class ShowChannel(gdb.Command):
    """Print the values in a channel, ivar or MVar, oldest first, and the threads that wait on it.

    Usage: cml channel EXPRESSION | NAME [as TYPE]
    NAME is that of an object which a thread waits on, as "cml threads" prints it. The type of the values comes from
    the expression, or else from the object's default name. Without a type, the values are printed as bytes."""

    def __init__(self) -> None:
        super().__init__("cml channel", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        words, _, type_name = (part.strip() for part in argument.partition(" as "))
        if not words:
            raise gdb.GdbError("Usage: cml channel EXPRESSION | NAME [as TYPE]")
        try:
            print_channel(*find_handle(words), type_named(type_name) if type_name else None)
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None


def register() -> None:
    graft = Graft()
    gdb.unwinder.register_unwinder(None, graft, replace=True)
    Prefix()
    ListThreads()
    Backtrace(graft)
    ShowChannel()


register()
