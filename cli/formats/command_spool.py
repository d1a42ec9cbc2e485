"""The commands of one import, held as JSON Lines in temporary files."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import partial
from itertools import batched, chain
from typing import BinaryIO

from goldlog.projections.errors import GoldlogError
from goldlog.service.commands.batches import ImportCommand
from goldlog.service.commands.import_streams import decode_import_command
from goldlog.service.commands.imported_cases import CaseManifest, PutCase
from goldlog.service.commands.reviews import RecordReview, RecordRun
from goldlog.service.common.serialization import encode_json
from goldlog.service.common.temporary_files import RecordSpool


class CommandStage(IntEnum):
    """A command depends only on commands of its own stage and of earlier ones."""

    CASES = 0
    ATTACKS = 1
    MANIFEST = 2
    REVIEWS = 3
    ANNOTATIONS = 4


_STAGES_BY_TYPE: frozendict[type, CommandStage] = frozendict(
    {
        PutCase: CommandStage.CASES,
        CaseManifest: CommandStage.MANIFEST,
        RecordRun: CommandStage.REVIEWS,
        RecordReview: CommandStage.REVIEWS,
    }
)


class CommandSpool:
    """Yields commands by `CommandStage`, and within one in the order of addition. Iterating validates each."""

    def __init__(self) -> None:
        self._spools = [RecordSpool() for _ in CommandStage]
        self._count = 0
        self._annotation_ranges_by_case: defaultdict[str, array[int]] = defaultdict(partial(array, "q"))
        """The start and end index of each series of consecutive annotations of a case."""

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[ImportCommand]:
        return self.iter_commands(*CommandStage)

    def append(self, command: ImportCommand) -> None:
        """Add `command`. Raise if it cannot be encoded as JSON."""
        try:
            line = encode_json(command)
        except GoldlogError as error:
            raise error.with_source_location(command.place) from None
        stage = _STAGES_BY_TYPE.get(type(command), CommandStage.ANNOTATIONS)
        if type(command) is PutCase and command.description and command.description.attack:
            stage = CommandStage.ATTACKS
        if stage is CommandStage.ANNOTATIONS:
            index, ranges = len(self._spools[stage]), self._annotation_ranges_by_case[getattr(command, "case", "")]
            if ranges and ranges[-1] == index:
                ranges[-1] += 1
            else:
                ranges.extend((index, index + 1))
        self._spools[stage].append_record(line + b"\n")
        self._count += 1

    def remove_annotations(self, predicate: Callable[[ImportCommand], bool]) -> None:
        """Remove the commands of the last stage that satisfy `predicate`."""
        spool, self._spools[CommandStage.ANNOTATIONS] = self._spools[CommandStage.ANNOTATIONS], RecordSpool()
        self._count -= len(spool)
        self._annotation_ranges_by_case.clear()
        for command in map(decode_import_command, spool):
            if not predicate(command):
                self.append(command)

    def iter_commands(self, *stages: CommandStage) -> Iterator[ImportCommand]:
        """Yield the commands of `stages`. Do not append meanwhile."""
        return map(decode_import_command, chain.from_iterable(self._spools[stage] for stage in stages))

    def write_json_lines(self, file: BinaryIO) -> None:
        """Write every command to `file`, one on each line.

        Annotations are grouped by case, so that the store loads each case once, whatever the order of the rows.
        """
        *earlier_spools, annotation_spool = self._spools
        for spool in earlier_spools:
            file.writelines(spool.iter_chunks())
        for start_index, end_index in batched(chain(*self._annotation_ranges_by_case.values()), 2, strict=True):
            file.writelines(annotation_spool.iter_chunks(start_index, end_index))
