"""A real Spark on loopback, whose two executors are processes that can be killed."""

import threading
import time
from contextlib import contextmanager

import psutil

from ab_pipeline.config.project import Config
from ab_pipeline.warehouse.spark.session import open_session


def running(master, work, settings):
    """Runs in this process join it."""
    spark = {"master": master, "settings": settings}
    config = Config.model_validate({"sources": {"summaries": {"path": "none"}}, "spark": spark})
    return open_session(config, work)


def executors():
    """Only those that this process started."""
    children = psutil.Process().children(recursive=True)
    living = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in living if "ExecutorBackend" in " ".join(child.cmdline())]


@contextmanager
def an_executor_killed(session, work, while_writing):
    """Kills one as soon as tasks of that table run. Gives the list of those that were killed."""
    tracker, killed, over = session.sparkContext.statusTracker(), [], threading.Event()

    def watch():
        while not over.is_set():
            stages = map(tracker.getStageInfo, tracker.getActiveStageIds())
            is_busy = any(stage and stage.numActiveTasks for stage in stages)
            if is_busy and any(work.glob(f"spill/spark/tables/*/{while_writing}")):
                killed.append(executors()[0])
                return killed[0].kill()
            time.sleep(0.05)
        return None

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield killed
    finally:
        over.set()
        watcher.join()
