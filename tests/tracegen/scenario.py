"""One synthetic run: an application starts, then scrolls a list while the render service composes its frames.

The scheduler events, markers and CPU samples all follow from one table of work per frame, so they agree.
"""

import random
from collections.abc import Mapping
from dataclasses import dataclass

from tracegen import container, ftrace, hiperf, perfetto, perfetto_ftrace, proto
from tracegen.ftrace import IDLE, Event, Task

MS = 1_000_000
FRAMES = 60
VSYNC_PERIOD = 16_666_667
SAMPLE_PERIOD = 250_000
RUN_NOISE, FUNCTION_NOISE, CALL_NOISE = 0.01, 0.015, 0.08  # standard deviations of the logarithm

APP = Task(4210, 4210, "com.example.gal", priority=110)
RENDER = Task(812, 812, "render_service", priority=100)
FENCE = Task(845, 812, "RSFenceWaiter", priority=100)
LAUNCHER = Task(1630, 1630, "ohos.sceneboard", priority=110)
APP_MANAGER = Task(560, 560, "foundation")
BUNDLE = "com.example.gallery"
GPU_MS = 1.5

ACE = "/system/lib64/platformsdk/libace_compatible.z.so"
GALLERY = "/data/storage/el1/bundle/libs/arm64/libgallery.so"
RENDER_SERVICE = "/system/lib64/librender_service.z.so"
SKIA = "/system/lib64/libskia_canvaskit.z.so"
LIBC = "/system/lib/ld-musl-aarch64.so.1"
EVENT_HANDLER = "/system/lib64/chipset-pub-sdk/libeventhandler.z.so"


@dataclass(frozen=True)
class Work:
    """A function that runs once a frame: its own time first, then its callees, inside its marker if it has one."""

    library: str
    function: str
    own_ms: float
    marker: str = ""
    calls: tuple["Work", ...] = ()

    def walk(self) -> list["Work"]:
        return [self, *(work for callee in self.calls for work in callee.walk())]


_DECODE = Work(GALLERY, "gallery::ThumbnailCache::Decode", 1.4, calls=(Work(LIBC, "memcpy", 0.3),))
_BUILD = Work(
    ACE,
    "OHOS::Ace::NG::PipelineContext::FlushBuild",
    0.4,
    "H:FlushBuild",
    (Work(GALLERY, "gallery::PhotoGrid::BindItem", 0.5, calls=(_DECODE, Work(LIBC, "malloc", 0.2))),),
)
_LAYOUT = Work(
    ACE,
    "OHOS::Ace::NG::UITaskScheduler::FlushLayoutTask",
    0.3,
    "H:FlushLayoutTask",
    (
        Work(ACE, "OHOS::Ace::NG::ListLayoutAlgorithm::Measure", 0.9),
        Work(SKIA, "skia::textlayout::ParagraphImpl::layout", 0.7),
    ),
)
_SEND = Work(
    ACE,
    "OHOS::Rosen::RSTransactionData::Marshalling",
    0.3,
    "H:MarshRSTransactionData cmdCount:24 transactionFlag:[{tid},{frame}]",
    (Work(hiperf.KERNEL, "binder_transaction", 0.2),),
)
_APP_FRAME = Work(
    ACE, "OHOS::Ace::NG::PipelineContext::FlushVsync", 0.2, "H:OnVsyncEvent now:{now}", (_BUILD, _LAYOUT, _SEND)
)
_RENDER_FRAME = Work(
    RENDER_SERVICE,
    "OHOS::Rosen::RSMainThread::OnVsync",
    0.2,
    "H:RSMainThread::DoComposition",
    (
        Work(
            RENDER_SERVICE,
            "OHOS::Rosen::RSMainThread::ProcessCommand",
            0.6,
            "H:RSMainThread::ProcessCommandUni [{tid},{frame}]",
        ),
        Work(RENDER_SERVICE, "OHOS::Rosen::RSRenderNode::Prepare", 0.9, "H:PrepareNodes"),
        Work(SKIA, "SkCanvas::drawImageRect", 1.8, "H:DrawFrame"),
    ),
)
_VSYNC_MARKER = "H:ReceiveVsync dataCount:24bytes now:{now} expectedEnd:{deadline} vsyncId:{frame}"
_THREADS = {
    task: Work(EVENT_HANDLER, "OHOS::AppExecFwk::EventRunner::Run", 0.1, _VSYNC_MARKER, (frame,))
    for task, frame in ((APP, _APP_FRAME), (RENDER, _RENDER_FRAME))
}
_ALL_WORK = [work for root in _THREADS.values() for work in root.walk()]

# Who writes each marker of the start-up, its length, and the time until the next one, in ms.
_START_UP = [
    (LAUNCHER, "H:client dispatch touchId:41", 0.2, 25),
    (LAUNCHER, "H:OHOS::ErrCode OHOS::AAFwk::AbilityManagerClient::StartUIAbilityBySCB(sptr<SessionInfo>)", 0.5, 15),
    (APP_MANAGER, "H:virtual void OHOS::AppExecFwk::AppMgrServiceInner::LoadAbility(sptr<IRemoteObject>)", 1, 110),
    (APP_MANAGER, f"H:virtual void OHOS::AppExecFwk::AppMgrServiceInner::AttachApplication(pid_t)##{BUNDLE}", 0.5, 20),
    (APP, f"H:dlopen: {GALLERY}", 2, 50),
    (APP, f"H:void OHOS::AppExecFwk::MainThread::HandleLaunchAbility(const Record &)##{BUNDLE}", 0.5, 60),
    (APP, "H:void OHOS::AbilityRuntime::UIAbilityThread::HandleAbilityTransaction(const Want &)", 0.5, 70),
]

PLANTED_FUNCTION = _DECODE.function


@dataclass(frozen=True)
class Model:
    name: str
    khz: int
    slowness: float
    memory_kb: int


class _Run:
    def __init__(self, rng: random.Random, model: Model, slowdowns: Mapping[str, float]) -> None:
        self.rng = rng
        self.model = model
        self.start = rng.randrange(100, 4000) * container.SECOND
        # The start-up and the GPU have their own noise, so that changing them leaves the functions' times alone.
        self.other_rng = random.Random(str(rng.getstate()))
        self.realtime_at_boot = rng.randrange(1_750_000_000, 1_760_000_000) * container.SECOND
        self.now = self.start
        self.until_sample = SAMPLE_PERIOD
        self.events: list[Event] = []
        self.samples: list[tuple[int, Task, int, list[Work]]] = []  # time, thread, CPU and stack
        self.cycles = SAMPLE_PERIOD * model.khz // MS  # of each sample
        self.profile = hiperf.Recording(
            clock=hiperf.CLOCK_BOOTTIME, command="hiperf record -a -f 4000 --call-stack fp --clockid boottime"
        )
        self.addresses = self._map_libraries()
        speed = model.slowness * rng.lognormvariate(0, RUN_NOISE)
        self.scale = {
            work.function: speed * rng.lognormvariate(0, FUNCTION_NOISE) * slowdowns.get(work.function, 1)
            for work in _ALL_WORK
        }

    def _map_libraries(self) -> dict[str, int]:
        """Load addresses differ between runs, as they do on a device."""
        for task in _THREADS:
            self.profile.comm(task.pid, task.tid, task.name)
        addresses: dict[str, int] = {}
        base = 0x7F00000000 + self.rng.randrange(2**16) * 0x1000
        for index, library in enumerate(sorted({work.library for work in _ALL_WORK})):
            functions = sorted({work.function for work in _ALL_WORK if work.library == library})
            if library == hiperf.KERNEL:
                addresses |= self.profile.library([0], library, 0xFFFFFFC010000000, functions)
            else:
                addresses |= self.profile.library([APP.pid, RENDER.pid], library, base + index * 2**24, functions)
        return addresses

    def _spend(self, duration: int, task: Task, cpu: int, stack: list[Work]) -> None:
        user = [self.addresses[work.function] for work in stack if work.library != hiperf.KERNEL]
        kernel = [self.addresses[work.function] for work in stack if work.library == hiperf.KERNEL]
        while self.until_sample < duration:
            ts = self.now + self.until_sample
            self.profile.sample(ts, task.pid, task.tid, user, kernel=kernel, period=self.cycles, cpu=cpu)
            self.samples.append((ts, task, cpu, stack))
            self.until_sample += SAMPLE_PERIOD
        self.until_sample -= duration
        self.now += duration

    def _call(self, stack: list[Work], task: Task, cpu: int, names: Mapping[str, int]) -> None:
        """Runs the first function of `stack`, which is leaf first."""
        work = stack[0]
        if work.marker:
            self.events.append(ftrace.begin(self.now, task, work.marker.format_map(names), cpu=cpu))
        duration = work.own_ms * MS * self.scale[work.function] * self.rng.lognormvariate(0, CALL_NOISE)
        self._spend(int(duration), task, cpu, stack)
        for callee in work.calls:
            self._call([callee, *stack], task, cpu, names)
        if work.marker:
            self.events.append(ftrace.end(self.now, task, cpu=cpu))
            self.now += 1_000

    def _noisy(self, milliseconds: float) -> int:
        return int(milliseconds * MS * self.model.slowness * self.other_rng.lognormvariate(0, FUNCTION_NOISE))

    def _briefly(self, task: Task, cpu: int, markers: list[Event]) -> None:
        """Runs a thread just for its markers, with no CPU samples."""
        self.events += [
            ftrace.switch(markers[0].ts - 1_000, IDLE, task, cpu=cpu),
            *markers,
            ftrace.switch(markers[-1].ts + 1_000, task, IDLE, cpu=cpu),
        ]

    def start_up(self) -> int:
        """Leads up to `start`, and returns when the recording begins."""
        gaps = [self._noisy(gap) for *_, gap in _START_UP]
        ts = self.start - sum(gaps)
        first = ts - MS
        self.events += [ftrace.frequency(first, self.model.khz, cpu=cpu) for cpu in range(4)]
        for (task, name, length, _), gap in zip(_START_UP, gaps, strict=True):
            self._briefly(task, 0, [ftrace.begin(ts, task, name), ftrace.end(ts + self._noisy(length), task)])
            ts += gap
        return first

    def _queue_to_gpu(self, number: int, cpu: int) -> None:
        """Inside the render frame that has just ended; the fence is awaited on the other big core."""
        name, queued, other_cpu = f"{RENDER.pid}|H:M: Frame queued {number}\n", self.now - 10_000, cpu ^ 1
        self.events.append(ftrace.marker(queued, RENDER, f"S|{name}", cpu=cpu))
        self._briefly(
            FENCE, other_cpu, [ftrace.marker(queued + self._noisy(GPU_MS), FENCE, f"F|{name}", cpu=other_cpu)]
        )

    def frame(self, number: int) -> None:
        """The application draws at one vsync, and the render service composes that at the next."""
        for step, (task, root) in enumerate(_THREADS.items()):
            vsync = self.start + (number + step) * VSYNC_PERIOD
            cpu = 2 * step + self.rng.randrange(2)
            self.events.append(ftrace.wakeup(vsync, task, cpu=cpu))
            self.now = vsync + self.rng.randrange(20_000, 120_000)
            self.events.append(ftrace.switch(self.now, IDLE, task, cpu=cpu))
            self.now += 1_000
            self._call(
                [root], task, cpu, {"now": vsync, "deadline": vsync + VSYNC_PERIOD, "frame": number, "tid": APP.tid}
            )
            if task == RENDER:
                self._queue_to_gpu(number, cpu)
            self.events.append(ftrace.switch(self.now, task, IDLE, cpu=cpu))

    def _poll_memory(self, ts: int) -> tuple[dict[Task, int], dict[int, int]]:
        """Each process's resident kB, and the device's figures by their keys, which both formats share."""
        grown_kb = (ts - self.start) * 12 // MS
        rss = {APP: 148_000 + grown_kb + self.rng.randrange(1500), RENDER: 96_000 + self.rng.randrange(800)}
        total, free = 1, 2  # MemTotal and MemFree
        return rss, {total: self.model.memory_kb, free: self.model.memory_kb // 2 - sum(rss.values())}

    def memory_record(self, ts: int) -> bytes:
        rss, device = self._poll_memory(ts)
        processes = [
            {"pid": task.pid, "name": task.name, "vm_size_kb": 20 * kb, "vm_rss_kb": kb, "rss_anon_kb": kb * 3 // 5}
            for task, kb in rss.items()
        ]
        meminfo = [{"key": key, "value": kb} for key, kb in device.items()]
        data = proto.encode("MemoryData", processesinfo=processes, meminfo=meminfo)
        return container.record("memory-plugin", data, ts=self.realtime_at_boot + ts)

    def memory_packets(self, ts: int) -> bytes:
        rss, device = self._poll_memory(ts)
        processes = [{1: task.pid, 2: 20 * kb, 3: kb, 4: kb * 3 // 5} for task, kb in rss.items()]
        meminfo = [{1: key, 2: kb} for key, kb in device.items()]
        return perfetto.packet("process_stats", {1: processes}, ts=ts) + perfetto.packet(
            "sys_stats", {1: meminfo}, ts=ts
        )

    def sample_packets(self) -> bytes:
        """A function's name and its frame share an id, and so do a library's path and its mapping."""
        libraries = {path: iid for iid, path in enumerate(sorted({work.library for work in _ALL_WORK}), 1)}
        frames = {work: iid for iid, work in enumerate(_ALL_WORK, 1)}
        stacks: dict[tuple[int, ...], int] = {}
        packets = []
        for ts, task, cpu, stack in self.samples:
            iid = stacks.setdefault(tuple(frames[work] for work in reversed(stack)), len(stacks) + 1)
            packets.append(
                perfetto.packet("perf_sample", {1: cpu, 2: task.pid, 3: task.tid, 4: iid}, ts=ts, sequence=4)
            )
        interned: dict[int, perfetto.Value] = {
            17: [{1: iid, 2: "kernel" if path == hiperf.KERNEL else path} for path, iid in libraries.items()],
            19: [{1: iid, 7: iid} for iid in libraries.values()],
            5: [{1: iid, 2: work.function} for work, iid in frames.items()],
            6: [{1: iid, 2: iid, 3: libraries[work.library], 4: 0x100 * iid} for work, iid in frames.items()],
            7: [{1: iid, 2: stack} for stack, iid in stacks.items()],
        }
        timebase = {1: self.cycles, 4: 10}  # its period, and the counter of cycles
        sampler = perfetto.packet(flags=perfetto.CLEARED, defaults={12: {1: timebase}}, interned=interned, sequence=4)
        return sampler + b"".join(packets)


def _play(rng: random.Random, model: Model, slowdowns: Mapping[str, float]) -> tuple[_Run, int]:
    """The run, and when its recording begins."""
    run = _Run(rng, model, slowdowns)
    first = run.start_up()
    for number in range(1, FRAMES + 1):
        run.frame(number)
    return run, first


def record_run(rng: random.Random, model: Model, slowdowns: Mapping[str, float]) -> bytes:
    """An .htrace of one run. `slowdowns` multiplies functions' own time; a frame must still fit its period."""
    run, first = _play(rng, model, slowdowns)
    records = [ftrace.config(clock="boot")]
    for flush in ftrace.flushes(run.events, 200 * MS):
        ts = flush[-1].ts
        records.append(container.record(ftrace.PLUGIN, ftrace.result(flush), ts=run.realtime_at_boot + ts))
        if ts >= run.start:
            records.append(run.memory_record(ts))
    clocks = container.Clocks.at(first, run.realtime_at_boot + first)
    return container.htrace(*records, clocks=clocks, duration=run.now - first) + container.hiperf_section(
        run.profile.encode()
    )


def record_perfetto_run(rng: random.Random, model: Model, slowdowns: Mapping[str, float]) -> bytes:
    """The same run as a Perfetto trace."""
    run, first = _play(rng, model, slowdowns)
    clocks = perfetto.snapshot(boottime=first, realtime=run.realtime_at_boot + first)
    times = (flush[-1].ts for flush in ftrace.flushes(run.events, 200 * MS))
    polls = b"".join(run.memory_packets(ts) for ts in times if ts >= run.start)
    return clocks + perfetto_ftrace.recording(run.events, 200 * MS) + polls + run.sample_packets()
