"""What the host reports. Each class has the fields of the command line's `--json`."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar, cast

from .errors import RunError

Output = TypeVar("Output")


@dataclass(frozen=True)
class Failure:
    """Why a run or a call failed."""

    kind: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Usage:
    """Token counts. `None` means that the provider did not say."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """An image or a PDF. `Session.attachment` gives its bytes."""

    id: str
    media_type: str
    size: int
    name: str | None = None
    unusable: str | None = None


@dataclass(frozen=True, kw_only=True)
class LeftOut:
    """The ids of attachments that the model's server refused, and that it is no longer sent."""

    attachments: list[str]
    reason: str


@dataclass(frozen=True, kw_only=True)
class Step:
    """One model request, with what the model wrote before its `calls`."""

    usage: Usage
    ms: float
    text: str | None = None
    thinking: str = ""
    calls: list[str] = field(default_factory=list)
    summary: bool = False
    left_out: LeftOut | None = None


@dataclass(frozen=True, kw_only=True)
class Reminder:
    """The agent's `reminder`, as it was added to the conversation."""

    before_step: int
    text: str


@dataclass(frozen=True, kw_only=True)
class Compaction:
    """One time that the conversation was made smaller for the model."""

    before_step: int
    tokens_before: int
    tokens_after: int
    results_cut: int
    messages_summarised: int
    summary: str | None = None


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a tool. The host replaces an id that is empty or not new."""

    tool: str
    args: dict[str, Any] = field(default_factory=dict)
    id: str = ""


@dataclass(frozen=True, kw_only=True)
class Message:
    """One message of a conversation. A tool's result has the `call_id` that it answers."""

    role: Literal["user", "assistant", "tool", "system"]
    text: str
    calls: list[ToolCall] = field(default_factory=list)
    call_id: str | None = None
    failed: bool = False
    attachments: list[Attachment] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Call:
    """One finished tool call: what was asked, what came of it, and what it changed.

    Attributes:
        calls: The calls that it made, if it is a script.
        script: The id of the script that made it, if one did.
        rolled_back: Whether its writes were dropped because that script then failed.
    """

    id: str
    tool: str
    args: dict[str, Any]
    ok: bool
    result: Any = None
    error: Failure | None = None
    reads: list[str]
    writes: dict[str, Any]
    deletes: list[str]
    logs: str
    effect: bool
    ms: float
    waited_ms: float
    calls: list["Call"] = field(default_factory=list)
    script: str | None = None
    rolled_back: bool = False
    attachments: list[Attachment] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Pending:
    """A call that waits for a person's approval."""

    id: str
    tool: str
    args: dict[str, Any]
    digest: str | None


@dataclass(frozen=True, kw_only=True)
class Run(Generic[Output]):
    """One user message and all that came of it. `output` is `None` unless it completed."""

    session: str
    run: str
    status: Literal["completed", "failed", "waiting", "open"]
    message: str | None
    attachments: list[Attachment] = field(default_factory=list)
    output: Output | None
    calls: list[Call]
    script_calls: list[Call] = field(default_factory=list)
    usage: Usage
    steps: list[Step]
    reminders: list[Reminder] = field(default_factory=list)
    compactions: list[Compaction] = field(default_factory=list)
    pending: list[Pending] = field(default_factory=list)
    error: Failure | None = None
    started: str
    ms: int | None
    standalone: bool = False
    shared_run: str | None = None

    def require_output(self) -> Output:
        """The output. It raises `RunError` unless the run completed."""
        if self.error is not None:
            raise RunError(self.error.message)
        if self.status != "completed":
            raise RunError(f"the run is {self.status}; continue it with `approve` or `resume`")
        return cast(Output, self.output)


@dataclass(frozen=True, kw_only=True)
class CallOutcome:
    """What came of a direct call.

    Attributes:
        repeated: Whether its id named an earlier call, whose outcome this is.
        call: The finished call. It is `None` while the call waits for approval.
        text: What Toolcell's own loop would tell a model of the call.
    """

    session: str
    status: Literal["completed", "failed", "waiting"]
    repeated: bool
    pending: list[Pending] = field(default_factory=list)
    call: Call | None
    text: str

    @property
    def ok(self) -> bool:
        return self.status == "completed"

    @property
    def result(self) -> Any:
        return None if self.call is None else self.call.result

    @property
    def error(self) -> Failure | None:
        return None if self.call is None else self.call.error


@dataclass(frozen=True, kw_only=True)
class SessionInfo:
    """A stored session, in brief."""

    session: str
    user: str | None
    status: Literal["running", "interrupted", "waiting", "idle"]
    run_count: int
    created: str
    updated: str
    first_message: str | None = None


@dataclass(frozen=True, kw_only=True)
class Transcript(SessionInfo):
    """A stored session, with every run."""

    usage: Usage
    ms: int
    runs: list[Run[Any]]


@dataclass(frozen=True, kw_only=True)
class ToolInfo:
    """What a tool is called, takes, gives and asks for, and whether its calls need approval."""

    name: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None
    reads: list[str]
    writes: list[str]
    origins: list[str]
    annotations: dict[str, Any] | None
    plugin: str | None = None
    mcp: str | None = None
    approve: bool = False


@dataclass(frozen=True, kw_only=True)
class Replayed:
    """How one recorded call went when it was run again, or why it was `skipped`."""

    run: str
    id: str
    tool: str
    recorded_build: str | None = None
    current_build: str | None = None
    skipped: str | None
    differences: list[str]
