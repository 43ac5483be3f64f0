"""Saving and loading, beside two plain ways to keep the same arrays. Every writer waits for the disk."""

import functools
import os
import pickle

import numpy as np

import armwise
from benchmarks.cases import trained
from benchmarks.log_files import FOLDER
from benchmarks.table_shapes import MANY_ACTIONS, MANY_FEATURES, MANY_USERS, over

PEERS = {
    "NumPy's savez": (lambda arrays, file: np.savez(file, **arrays), lambda file: dict(np.load(file))),
    "pickle (no checksum)": (functools.partial(pickle.dump, protocol=5), pickle.load),
}


@functools.cache
def model_file(shape):
    trained(shape).save(path := FOLDER / f"{'-'.join(map(str, shape))}.armwise")
    return path


def save(shape):
    return functools.partial(trained(shape).save, FOLDER / "saved.armwise")


def load(shape):
    return functools.partial(armwise.load, model_file(shape))


def write_arrays(dump, shape):
    arrays = trained(shape).engine.named_arrays()

    def write():
        with (FOLDER / "arrays").open("wb") as file:
            dump(arrays, file)
            file.flush()
            os.fsync(file.fileno())

    return write


def read_arrays(dump, parse, shape):
    def read():
        with (FOLDER / "arrays").open("rb") as file:
            return parse(file)

    write_arrays(dump, shape)()
    return read


def cases():
    shapes = [MANY_ACTIONS, MANY_FEATURES, MANY_USERS]
    for peer, (dump, parse) in PEERS.items():
        yield from over(shapes, "save", save, peer, functools.partial(write_arrays, dump))
        yield from over(shapes, "load", load, peer, functools.partial(read_arrays, dump, parse))
