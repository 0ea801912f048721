from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[tuple[Callable[[str, float], None], Callable[[str], None]]]:
    """On a terminal or in a notebook. Yields what to call with a stage and its progress, and with a line."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (TextColumn("{task.description:<10}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    watched = shown and (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, transient=True, disable=not watched) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, share: bar.update(task, description=stage, completed=share), console.print
