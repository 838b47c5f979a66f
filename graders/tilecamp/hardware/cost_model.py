"""A small model of a GPU, from counts to estimated cycles. docs/cost-model.md says how far off it is.

A block alone on a multiprocessor takes its own work plus its waits. Several together hide each other's
waits, until one of the units that they share is full. A launch is so many waves of such blocks.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tilecamp.hardware.gpus import GPUS, REGISTERS, Gpu
from tilecamp.messages import Language, say
from tilecamp.records.counts import GLOBAL_PIPES, SECTOR_BYTES, WARP, Counted, LaunchCounts, Operation, Tally

UNITS = ("DRAM", "L2", "L1", "issue", "tensor", "dispatch")
"""What the blocks on a multiprocessor share. L1 includes shared memory; dispatch is the start of a block."""
SCHEDULERS = 4
WARP_GROUP_ROWS = 64
BASE_REGISTERS = 32
MOST_REGISTERS = 255
PRODUCER_WARPS = 4
"""TileLang gives a pipeline's copies warps of their own, and such a block takes all the registers it can."""
MEASURED_ARCH = "sm_90"
"""The only one on which the model was fitted and tested."""
H100_TENSOR_FLOPS = 4096
"""The most that one of its multiprocessors can do in a cycle."""


@dataclass(frozen=True)
class Chip:
    """Rates are for one multiprocessor and one cycle, unless the name says otherwise.

    Latencies are in cycles.
    """

    gpu: Gpu = GPUS[MEASURED_ARCH]
    shared_rate: float = 128
    # Fitted by benchmarks/cost_model/fit.py. They are effective values, not properties of the hardware.
    launch_microseconds: float = 3
    """The fixed cost of a run."""
    dram_gbps: float = 3050
    """DRAM's bandwidth, which the busy multiprocessors share."""
    l2_megabytes: float = 18
    """How much L2 keeps for a second reading."""
    l2_rate: float = 53.7
    """Bytes between L2 and the multiprocessor."""
    unrolling: float = 7.11
    """Turns of a loop whose loads start together."""
    store_line_cycles: float = 4.4
    """For each 128-byte line that a store request touches."""
    load_line_cycles: float = 1.24
    """The same for a load."""
    tensor_flops: float = 3860
    """On 16-bit operands."""
    small_tensor_share: float = 0.737
    """The part of that rate that is left without whole groups of four warps and 64 rows."""
    dispatch_cycles: float = 162
    """Between the starts of two blocks."""
    block_latency: float = 471
    """To start and retire a block."""
    dram_latency: float = 275
    """What DRAM adds to a wait."""
    l2_latency: float = 420
    """A wait for L2."""
    next_request_latency: float = 18
    """For each further request of a warp in one load."""
    barrier_latency: float = 22
    """A reduction's step between warps."""
    shuffle_latency: float = 18.1
    """A reduction's step within a warp."""
    product_latency: float = 409
    """Before a product's result is ready."""
    instruction_latency: float = 1.45
    """Between one warp's instructions."""
    warp_instructions: float = 20.1
    """To set a warp up."""
    barrier_instructions: float = 3.19
    """For a reduction's step between warps."""
    special_instructions: float = 6.3
    """For `exp`, a division and the like."""
    shuffle_instructions: float = 1.83
    """For a reduction's step within a warp."""
    buffer_request_instructions: float = 3.64
    """For a request's address and guard in TileLang."""
    pointer_request_instructions: float = 6.55
    """The same in NineToothed and Triton."""
    unit_sharpness: float = 7.16
    """The p of the p-norm over the units."""
    sharpness: float = 4.2
    """The p of the p-norm of that and the latency."""

    @property
    def is_validated(self) -> bool:
        return self.gpu.arch == MEASURED_ARCH

    def name(self, language: Language) -> str:
        """For wherever an estimate is shown."""
        key = "model_name" if self.is_validated else "model_name_not_validated"
        return say(key, language, card=self.gpu.card)


H100 = Chip()


def chip_for(arch: str) -> Chip:
    """Another GPU is taken to reach the same share of its data sheet as the H100, with the same waits."""
    if arch == MEASURED_ARCH:
        return H100
    gpu, measured = GPUS[arch], H100.gpu
    tensor_flops = gpu.tensor_teraflops * 1e6 / gpu.multiprocessors / gpu.megahertz
    return replace(
        H100,
        gpu=gpu,
        dram_gbps=H100.dram_gbps * (gpu.peak_gbps / measured.peak_gbps),
        l2_megabytes=H100.l2_megabytes * (gpu.l2_megabytes / measured.l2_megabytes),
        tensor_flops=H100.tensor_flops * (tensor_flops / H100_TENSOR_FLOPS),
    )


@dataclass(frozen=True)
class Occupancy:
    blocks: int
    """How many fit on one multiprocessor."""
    limit: str
    """What runs out first: warps, blocks, registers or shared."""
    share: float
    """The multiprocessor's warps that these blocks fill."""
    registers: int
    """For each thread. This is estimated from the tiles: only the assembler knows."""


@dataclass(frozen=True)
class Cost:
    """Cycles of one operation in one block."""

    busy: dict[str, float]
    """How long it holds each unit."""
    serial: float = 0
    """What it adds to the time of a block that runs alone."""
    ahead: float = 0
    """Waiting that a pipeline overlaps with the rest of the block."""


@dataclass(frozen=True)
class BlockTime:
    cycles: float
    """From its start to its end, among the other blocks of its wave."""
    operations: list[float]
    """The same cycles, shared by what each adds to the limits. The last is for starting the block."""
    limits: dict[str, float]
    """The cycles that the wave would take if only one unit, or only the waiting, counted."""


def occupancy(launch: LaunchCounts, chip: Chip) -> Occupancy:
    warps = math.ceil(launch.threads / WARP)
    wanted = BASE_REGISTERS + launch.register_bytes // (4 * launch.threads)
    pipelined = launch.has_buffers and any(operation.stages for operation in launch.operations)
    if pipelined and chip.gpu.has_tma:
        warps, wanted = warps + PRODUCER_WARPS, MOST_REGISTERS
    registers = min(wanted - wanted % 8, MOST_REGISTERS, REGISTERS // (warps * WARP))
    reserved = chip.gpu.reserved_shared_bytes
    room = {
        "warps": chip.gpu.most_warps // warps,
        "blocks": chip.gpu.most_blocks,
        "registers": REGISTERS // (registers * warps * WARP),
        "shared": (chip.gpu.shared_bytes + reserved) // max(launch.shared_bytes + reserved, 1),
    }
    limit = min(room, key=room.__getitem__)
    blocks = max(room[limit], 1)
    return Occupancy(blocks, limit, blocks * warps / chip.gpu.most_warps, registers)


def softly_largest(values: Iterable[float], sharpness: float) -> float:
    """Near the largest, and more when others come close to it: overlap is never perfect."""
    return float(sum(value**sharpness for value in values) ** (1 / sharpness))


class Estimate:
    """One launch on one chip."""

    def __init__(
        self, launch: LaunchCounts, chip: Chip = H100, totals: Sequence[Tally] | None = None
    ) -> None:
        self.launch, self.chip = launch, chip
        self.occupancy = occupancy(launch, chip)
        self.cores = max(min(chip.gpu.multiprocessors, launch.blocks), 1)
        turns = max(math.ceil(launch.blocks / chip.gpu.multiprocessors), 1)
        self.resident = min(self.occupancy.blocks, turns)
        self._warps = math.ceil(launch.threads / WARP)
        counted = max(sum(count for _, count in launch.runs), 1)
        self.average = [Tally(*(each / counted for each in tally)) for tally in totals or launch.totals()]
        repeated = (
            each for each, tally in zip(launch.operations, self.average, strict=True) if tally.calls > 1
        )
        self._unrolling = 1 if any(map(self._holds_loads_back, repeated)) else chip.unrolling
        self._dram_shares = self._share_from_dram()
        waves, rest = divmod(turns, self.resident)
        self.block = self.block_time(self.average, self.resident)
        self.cycles = waves * self.block.cycles + (self.block_time(self.average, rest).cycles if rest else 0)
        self.microseconds = chip.launch_microseconds + self.cycles / chip.gpu.megahertz

    @property
    def bound(self) -> str:
        """A unit, or "latency"."""
        return max(self.block.limits, key=self.block.limits.__getitem__)

    @property
    def dram_bytes(self) -> float:
        pairs = zip(self.launch.operations, self.average, strict=True)
        return self.launch.blocks * sum(self._dram(*pair) for pair in pairs if pair[0].pipe in GLOBAL_PIPES)

    def _threads_to_a_result(self, reduction: Operation) -> int:
        (results, length), threads = reduction.shape, self.launch.threads
        vector = min(max(results * length // threads, 1), 4)
        return min(threads, max(length // vector, 1))

    def _holds_loads_back(self, operation: Operation) -> bool:
        """Loads of several turns of a loop start together, unless a barrier or a division is between."""
        if operation.pipe == "REDUCE":
            return self._threads_to_a_result(operation) > WARP
        return operation.pipe in ("SHARED", "SYNC") or operation.name == "div"

    def _share_from_dram(self) -> dict[tuple[str, bool], float]:
        """L2 serves what another block has fetched, and a block's own second reading if all still fits."""
        launch, traffic = self.launch, dict[tuple[str, bool], tuple[float, int]]()
        for operation, tally in zip(launch.operations, self.average, strict=True):
            if operation.pipe in GLOBAL_PIPES and tally.calls:
                key = operation.tensor, operation.pipe == "LOAD"
                moved = traffic.get(key, (0, 0))[0] + tally.tile_sectors * SECTOR_BYTES * launch.blocks
                traffic[key] = moved, operation.tensor_bytes
        in_use = launch.footprint_bytes * self.resident * self.cores
        missing = max(0, 1 - self.chip.l2_megabytes * 1e6 / max(in_use, 1))
        again = sum(max(moved - size, 0) for (_, read), (moved, size) in traffic.items() if read)
        missed = missing * min(launch.reread_bytes * launch.blocks / max(again, 1), 1)
        return {
            (tensor, read): (min(moved, size) + read * missed * max(moved - size, 0)) / moved
            for (tensor, read), (moved, size) in traffic.items()
        }

    def _dram(self, operation: Operation, tally: Tally) -> float:
        share = self._dram_shares.get((operation.tensor, operation.pipe == "LOAD"), 0)
        return tally.tile_sectors * SECTOR_BYTES * share

    def _issued(self, instructions: float, latency: float = 0, **busy: float) -> Cost:
        """`instructions` is for each warp. A warp alone cannot issue one in every cycle."""
        busy["issue"] = instructions * self._warps / SCHEDULERS
        return Cost(busy, latency + max(instructions * self.chip.instruction_latency, *busy.values()))

    def _access(self, operation: Operation, tally: Tally) -> Cost:
        chip, is_load = self.chip, operation.pipe == "LOAD"
        dram = self._dram(operation, tally) * self.cores * chip.gpu.megahertz / (chip.dram_gbps * 1000)
        l2 = tally.tile_sectors * SECTOR_BYTES / chip.l2_rate
        lines = tally.lines * (chip.load_line_cycles if is_load else chip.store_line_cycles)
        has_buffers = self.launch.has_buffers
        each = chip.buffer_request_instructions if has_buffers else chip.pointer_request_instructions
        instructions = tally.requests / self._warps * each
        if operation.stages and has_buffers and chip.gpu.has_tma:
            instructions = lines = 0  # The copy engine does the work.
        cost = self._issued(instructions, DRAM=dram, L2=l2, L1=lines)
        latency = chip.l2_latency + chip.dram_latency * self._dram_shares[operation.tensor, is_load]
        wait = max(min(tally.waits, 1), tally.waits / self._unrolling) * latency
        if operation.stages > 1:
            return Cost(cost.busy, instructions * chip.instruction_latency, wait / operation.stages)
        if is_load and not operation.stages:
            wait += max(tally.requests / self._warps - tally.calls, 0) * chip.next_request_latency
        return Cost(cost.busy, cost.serial + wait)

    def _product(self, operation: Operation, tally: Tally) -> Cost:
        """Groups of four warps take 64 rows each at the full rate. Smaller tiles use an older instruction."""
        chip, (m, n, k, itemsize) = self.chip, operation.shape
        rate = chip.tensor_flops * 2 / itemsize
        if m % WARP_GROUP_ROWS == 0 and self._warps % SCHEDULERS == 0:
            slabs = m // WARP_GROUP_ROWS
            read = m * max(self._warps / SCHEDULERS / slabs, 1) + n * slabs
        else:
            read, rate = (m + n) * math.sqrt(self._warps), rate * chip.small_tensor_share
        shared = tally.calls * max(read - m - n, 0) * k * itemsize / chip.shared_rate
        held = max(tally.flops / rate, shared)
        # While one group of warps waits for its product, another may have the tensor cores.
        alone = held / max(self._warps // SCHEDULERS, 1) + tally.calls * chip.product_latency
        return Cost({"tensor": tally.flops / rate, "L1": shared}, max(held, alone))

    def _reduction(self, operation: Operation, calls: float, turns: float) -> Cost:
        """Each thread folds its own elements. Then threads halve their number, by shuffles within a warp."""
        chip, sharing = self.chip, self._threads_to_a_result(operation)
        results = math.ceil(operation.shape[0] * sharing / self.launch.threads)
        shuffles = math.log2(min(sharing, WARP))
        barriers = math.log2(sharing) - shuffles
        steps = shuffles * chip.shuffle_instructions + barriers * chip.barrier_instructions
        wait = shuffles * chip.shuffle_latency + barriers * results * chip.barrier_latency
        return self._issued(turns + calls * results * steps, calls * wait)

    def _cost(self, operation: Operation, tally: Tally) -> Cost:
        chip, threads = self.chip, self.launch.threads
        if not tally.calls:
            return Cost({})
        if operation.pipe in GLOBAL_PIPES:
            return self._access(operation, tally)
        if operation.pipe == "TENSOR":
            return self._product(operation, tally)
        if operation.pipe == "SHARED":
            return Cost({"L1": tally.bytes / chip.shared_rate + tally.conflicts})
        turns = tally.calls * math.ceil(tally.elements / tally.calls / threads)
        if operation.pipe == "REDUCE":
            return self._reduction(operation, tally.calls, turns)
        slow = {"SFU": chip.special_instructions, "SYNC": chip.shuffle_instructions}
        return self._issued(turns * slow.get(operation.pipe, 1))

    def block_time(self, tallies: Sequence[Tally], resident: int) -> BlockTime:
        chip = self.chip
        costs = [self._cost(*pair) for pair in zip(self.launch.operations, tallies, strict=True)]
        start = self._issued(chip.warp_instructions, chip.block_latency, dispatch=chip.dispatch_cycles)
        limits = {unit: resident * sum(each.busy.get(unit, 0) for each in (start, *costs)) for unit in UNITS}
        serial, ahead = sum(each.serial for each in (start, *costs)), sum(each.ahead for each in costs)
        fullest = softly_largest(limits.values(), chip.unit_sharpness)
        limits["latency"] = softly_largest((serial, ahead), chip.sharpness)
        cycles = softly_largest((fullest, limits["latency"]), chip.sharpness)
        pull = {name: (value / cycles) ** (chip.sharpness - 1) for name, value in limits.items()}
        weights = [
            pull["latency"] * (each.serial + each.ahead)
            + resident * sum(pull[unit] * held for unit, held in each.busy.items())
            for each in (*costs, start)
        ]
        return BlockTime(cycles, [cycles * weight / sum(weights) for weight in weights], limits)


def program_microseconds(counted: Counted, chip: Chip = H100) -> float:
    """Launches follow each other closely, so the cost of launching is paid once in full."""
    cycles = sum(Estimate(launch, chip).cycles for launch in counted.launches)
    copying = sum(counted.torch_bytes) / chip.dram_gbps / 1000
    return chip.launch_microseconds + cycles / chip.gpu.megahertz + copying
