"""The files of a run: as one table if that is small, or else as a sample of blocks that holders keep."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain

from clickodds.datasets.reader import joined, no_rows, read_table, read_tables
from clickodds.datasets.source import Rules, Source
from clickodds.datasets.table import Table
from clickodds.errors import needs_extra
from clickodds.model.version import Version
from clickodds.schemas.options import TrainOptions
from clickodds.threads import thread_count
from clickodds.training import updating
from clickodds.training.blocks.crew import Crew, OneHolder
from clickodds.training.blocks.holder import Holder, Holding


@dataclass(frozen=True)
class Log:
    table: Table
    crew: Crew | None = None  # if there is one, the table is a sample


@contextmanager
def open_log(
    sources: Sequence[Source], rules: Rules, options: TrainOptions, updated: Version | None
) -> Iterator[Log]:
    with ExitStack() as stack:
        crew: Crew
        if options.engine == "dask":
            with needs_extra("dask"):
                from clickodds.training.blocks.on_dask import connected
            crew = workers = stack.enter_context(connected(rules.settings))
            holdings = workers.read(sources, rules)
        elif options.solver != "auto" or options.l1_share or options.penalty == "none":
            yield Log(read_table(sources, rules))
            return
        else:
            tables = stack.enter_context(closing(read_tables(list(enumerate(sources)), rules)))
            if (first := next(tables, None)) is None:
                raise no_rows(sources)
            if first.rows <= rules.most_rows(len(first.columns)):
                yield Log(first)
                return
            holder = stack.enter_context(closing(Holder(rules.scratch, thread_count(options.n_jobs))))
            crew, holdings = OneHolder(holder), holder.keep([first])
            del first
            holdings += holder.keep(tables)
        if not holdings:
            raise no_rows(sources)
        yield Log(_sample(crew, holdings, rules, updated), crew)


def _sample(crew: Crew, holdings: Sequence[Holding], rules: Rules, updated: Version | None) -> Table:
    digests = dict(sorted((one.file, one.reading.digest) for one in holdings))
    repeats = updating.repeated(list(digests.values()), updated) if updated else []
    # If every file is a repeat, the sample is what shows that.
    skipped = (
        set() if all(repeats) else {file for file, repeat in zip(digests, repeats, strict=True) if repeat}
    )
    rows = sum(one.rows for one in holdings if one.file not in skipped)
    share = rules.most_rows(max(one.columns for one in holdings)) / rows
    parts = sorted(chain(*crew.each(Holder.sample, share, skipped)), key=lambda part: part[0], reverse=True)
    return joined(parts.pop()[1] for _ in range(len(parts)))
