"""Make the model of a changed design on the side, while the old one serves."""

import asyncio

from armwise.bandit import Bandit
from armwise.contents import items_of
from armwise.service.book import Book
from armwise.service.designs import Design, revive
from armwise.service.learner import Learner, Progress
from armwise.service.log import read_entries
from armwise.service.registry import read_graph
from armwise.service.replica import RETRY_SECONDS, Replica
from armwise.service.snapshots import Snapshot
from armwise.storage import Contents


async def retrain(replica: Replica) -> None:
    """Publish a model of the wanted design. Every replica tries, and all load the first to be published."""
    while not replica.is_training:
        replica.training_error = None
        replica.redesigned.clear()
        await replica.redesigned.wait()
    try:
        await _publish_wanted(replica)
    except Exception as error:
        replica.training_error = str(error) if isinstance(error, ValueError) else "see the server's log"
        raise


async def _publish_wanted(replica: Replica) -> None:
    progress, contents = await replica.frozen()
    design, epoch = progress.wanted, progress.epoch

    def is_wanted() -> bool:
        return (replica.learner.progress.wanted, replica.learner.progress.epoch) == (design, epoch)

    def publish(book: Book, snapshot: Snapshot) -> bool:
        if Design.of(book.settings, book.graph_version) == design:
            return snapshot.finish(book, replaces_model=True)
        snapshot.abandon(book.connection)
        return False

    pupil = None if design.inherits_from(progress.design) else await _new_pupil(replica, design, epoch + 1, contents)
    while is_wanted():
        if pupil is None:
            bandit = await asyncio.to_thread(revive, contents, design)
        else:
            while is_wanted() and await asyncio.to_thread(_teach, replica, pupil, progress.position):
                pass
            await asyncio.to_thread(_restore_items, pupil.bandit, contents)
            bandit, progress.lineage = pupil.bandit, pupil.progress.lineage
        progress.design, progress.epoch = design, epoch + 1
        if is_wanted() and await replica.store(progress, bandit.contents(), publish):
            await replica.until(lambda: not is_wanted(), 600)
        elif not await replica.until(lambda: not is_wanted(), RETRY_SECONDS):
            progress, contents = await replica.frozen()


async def _new_pupil(replica: Replica, design: Design, lineage: int, contents: Contents) -> Learner:
    bandit = await asyncio.to_thread(design.build, await replica.writer.read(read_graph, replica.id))
    # The entries that stored these may have been pruned.
    await asyncio.to_thread(bandit.set_items, items_of(contents))
    return Learner(bandit, Progress(replica.learner.progress.settings, design, lineage=lineage))


def _restore_items(bandit: Bandit, contents: Contents) -> None:
    """The log's old entries have reordered them, and one that this design cannot read has been passed over."""
    bandit.catalog.drop(list(bandit.items), bandit.engine.encoder)
    bandit.set_items(items_of(contents))


def _teach(replica: Replica, pupil: Learner, until: int) -> bool:
    entries = replica.writer.database.read(read_entries, replica.id, pupil.progress.position, until)
    pupil.apply(entries)
    return bool(entries)
