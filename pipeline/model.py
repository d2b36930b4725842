"""The types that cross folders. Times named `*_ns` are nanoseconds since the epoch, in UTC."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Final, Literal, NamedTuple, Protocol

from msgspec import Struct, field, structs

SECOND_NS: Final = 1_000_000_000
UNKNOWN_HOST: Final = "unknown"
NO_TIME: Final = 0
LINE_ROOM: Final = 256
_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)

Action = Literal[
    "none",
    "investigate",
    "retry",
    "fix_job",
    "fix_environment",
    "reset_chip",
    "isolate_chip",
    "isolate_node",
]
"""The one thing to do about a failure. The mildest comes first."""

Basis = Literal["signature", "fault_code", "error_code", "wording", "none"]
"""What a diagnosis rests on. The most specific comes first."""


class InputError(Exception):
    """Wrong use or unreadable input. The text says what to do; the exit status is 2."""


class DeliveryError(Exception):
    """A broker, endpoint or disk failed. The text says what to do; the exit status is 1."""


def to_datetime(time_ns: int) -> datetime | None:
    return None if time_ns == NO_TIME else _EPOCH + timedelta(microseconds=time_ns // 1000)


def event_id(stream: str, offset: int) -> str:
    """The offset leads, so that a short prefix tells the events of one file apart."""
    return f"{offset:x}-{stream}"


class Origin(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """Where a stream of lines was written."""

    host: str
    identity: str
    """Tells the stream from the host's others, and survives a rename."""
    file: str | None = None
    source_type: str = "file"
    zone: str | None = None
    """The sender's time zone: an IANA name, or an offset such as +08:00."""
    pod: str | None = None
    namespace: str | None = None
    container: str | None = None
    container_id: str | None = None
    workload: str | None = None
    """What the scheduler calls the job that writes the stream."""
    user: str | None = None
    host_fixed: bool = False
    """Whether a flag named the host, so that no name in the text may replace it."""
    clock_skew_seconds: int = 0
    """How far the sender's clock is ahead of the true time. It is 0 if that is not known."""
    stream_id: str | None = None
    """The stream of the whole file, if this origin is that of one host among its lines."""

    @property
    def stream(self) -> str:
        if self.stream_id:
            return self.stream_id
        return blake2b(f"{self.host}\0{self.identity}".encode(), digest_size=8).hexdigest()


class Chunk(Struct, frozen=True):
    """Whole lines of one stream, each ending in a newline except perhaps the stream's last."""

    origin: Origin
    offset: int
    """The position of the first byte. Lines before the position already reached are a resend."""
    data: bytes
    observed_ns: int
    """When this process received the chunk."""
    written_ns: int = NO_TIME
    """When the text was written, by a clock that needs no zone: the file's or the envelope's."""
    offsets: Sequence[int] | None = None
    """One rising position per line, where positions do not follow from the lengths.

    Records that share a line take the positions just after its own, so a line's position is
    at least LINE_ROOM, or the line's length in bytes, below the next.
    """


class CallSite(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """All that a line's header says except the time. It recurs, so results are cached by it."""

    format: str
    time_source: str | None = None
    level: str | None = None
    """DEBUG, INFO, EVENT, TRACE, OPLOG, WARNING, ERROR or CRITICAL."""
    module: str | None = None
    pid: int | None = None
    tid: int | None = None
    process: str | None = None
    source_file: str | None = None
    source_line: int | None = None
    function: str | None = None
    rank: int | None = None
    logical_device: int | None = None

    def without_process(self) -> "CallSite":
        """The part that every process of a fleet has in common."""
        return structs.replace(self, pid=None, tid=None, process=None)


class EventDetail(Struct, frozen=True, omit_defaults=True, gc=False):
    """The fields that only a few events have."""

    codes: tuple[str, ...] = ()
    incident_id: str | None = None
    trace_id: str | None = None
    span_id: str | None = None
    revision: int = 0
    """The number of lines after the first. A higher one replaces what was published in a pause."""
    ignored: bool = False
    """A signature calls the record harmless."""


class EventColumns(Struct):
    """Events of one stream, as parallel columns: an object per line would halve the rate."""

    origin: Origin
    observed_ns: int
    offsets: list[int] = []
    times_ns: list[int] = []
    """Log time, to the microsecond; NO_TIME when unknown."""
    sites: list[CallSite] = []
    messages: list[str] = []
    """Always valid Unicode, without lone surrogates."""
    details: dict[int, EventDetail] = {}
    """By offset."""

    def __len__(self) -> int:
        return len(self.offsets)


class Code(Struct, frozen=True, cache_hash=True):
    """An error code in its canonical spelling."""

    code: str
    family: str
    name: str | None = None
    generic: bool = False


class RootCause(Struct, frozen=True):
    """The one line that says why."""

    message: str
    module: str | None
    function: str | None
    event_id: str
    file: str | None = None
    line: int | None = None
    """Counted from 1. It is known only where the file was read from its start."""
    logged_time: str | None = None
    """The timestamp as it stands in the log."""


class Incident(Struct, frozen=True, kw_only=True, gc=False):
    """One failure of one process."""

    id: str
    revision: int = 0
    host: str
    scope: str
    pid: int | None = None
    rank: int | None = None
    logical_device: int | None = None
    physical_device: int | None = None
    start: datetime | None = None
    end: datetime | None = None
    code: str | None = None
    code_name: str | None = None
    codes: tuple[str, ...] = ()
    cause: str = "unknown"
    category: str = "unknown"
    action: Action = "investigate"
    basis: Basis = "none"
    title: str | None = None
    """A few words that name the fault, such as "chip out of memory"."""
    advice: str | None = None
    root_cause: RootCause
    call_chain: tuple[str, ...] = ()
    """Outermost first."""
    error_count: int = 1
    file: str | None = None
    pod: str | None = None
    namespace: str | None = None
    container: str | None = None
    workload: str | None = None
    user: str | None = None
    trace_id: str
    duplicate_of: str | None = None


class SpanOutline(Struct, frozen=True, gc=False):
    """A function that unwound, a whole incident, or a start-up phase."""

    number: int
    """The last byte of the span's id."""
    parent: int | None
    name: str
    error: str | None = None
    """The line that reported the failure; None for a phase that ended well."""
    attributes: tuple[tuple[str, str | int], ...] = ()


class TraceOutline(Struct, frozen=True, cache_hash=True):
    """What the spans of a trace say. A storm repeats it, so their encoding is cached by it."""

    spans: tuple[SpanOutline, ...]
    """The first is the only one without a parent."""


class Trace(Struct, frozen=True, gc=False):
    """Spans as columns. Their times are inferred, and they all begin together."""

    id: str
    span_prefix: str
    """All but the last byte of each span's id."""
    origin: Origin
    start_ns: int
    ends_ns: Sequence[int]
    sites: tuple[CallSite, ...]
    outline: TraceOutline
    incident_id: str | None = None


class Process(Struct, frozen=True):
    """What is known of one process. A later one holds all that an earlier one did."""

    host: str
    scope: str
    pid: int
    rank: int | None = None
    logical_device: int | None = None
    physical_device: int | None = None


class HcclSignal(Struct, frozen=True):
    """A line that helps to find a job's guilty rank: an identity, a timeout or a heartbeat."""

    id: str
    host: str
    scope: str
    pid: int | None
    time_ns: int
    kind: str
    fields: dict[str, str]
    workload: str | None = None
    namespace: str | None = None
    user: str | None = None


class CodeKey(NamedTuple):
    code: Code
    host: str
    late: bool


class IncidentKey(NamedTuple):
    cause: str
    category: str
    host: str
    physical_device: int | None
    late: bool


class EventKey(NamedTuple):
    format: str
    level: str | None
    module: str | None


class SuspectKey(NamedTuple):
    """A chip that HCCL's heartbeat accuses."""

    address: str
    device: str
    status: str
    late: bool


class Counts(Struct):
    """What the counters gain once the checkpoint that covers it is saved."""

    lines: int = 0
    bytes: int = 0
    resent_lines: int = 0
    events: Counter[EventKey] = field(default_factory=Counter)
    codes: Counter[CodeKey] = field(default_factory=Counter)
    incidents: Counter[IncidentKey] = field(default_factory=Counter)
    suspects: Counter[SuspectKey] = field(default_factory=Counter)
    ignored: Counter[str] = field(default_factory=Counter)
    """The records that a signature calls harmless, by its id."""
    limits: Counter[str] = field(default_factory=Counter)
    """How often each stated limit was reached, by its name."""
    last_seen_ns: dict[str, int] = {}
    """By host."""

    def add(self, other: "Counts") -> None:
        self.lines += other.lines
        self.bytes += other.bytes
        self.resent_lines += other.resent_lines
        self.events.update(other.events)
        self.codes.update(other.codes)
        self.incidents.update(other.incidents)
        self.suspects.update(other.suspects)
        self.ignored.update(other.ignored)
        self.limits.update(other.limits)
        self.last_seen_ns.update(other.last_seen_ns)


class Batch(Struct):
    """Everything that became ready since the last batch."""

    events: list[EventColumns] = []
    incidents: list[Incident] = []
    """New or revised, duplicates included."""
    traces: list[Trace] = []
    processes: list[Process] = []
    signals: list[HcclSignal] = []
    tally: Counts = field(default_factory=Counts)
    late_ids: set[str] = set()
    """The incidents and signals that are history being caught up."""


class Exporter(Protocol):
    def export(self, batch: Batch) -> None:
        """Take a batch, perhaps only into a bounded buffer. Raises DeliveryError."""

    def flush(self) -> None:
        """Return once the destination has all that was exported. Raises DeliveryError."""

    def close(self) -> None:
        """Let go of connections and threads, without flushing."""
