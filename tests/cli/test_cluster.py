import os
import signal
import threading

import dask.array as da
import numpy as np
import pytest
from cli.scenes import angle_of, run, stripes, write

import napari_textureflow as tf

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    # Workers that see many cores must still keep to their own threads.
    workers = {"n_workers": 2, "threads_per_worker": 1, "env": {"NUMBA_NUM_THREADS": "4"}}
    with distributed.LocalCluster(**workers, **loopback) as cluster:
        yield cluster


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_the_scheduler_option_runs_a_batch_on_the_workers(cluster):
    write("in/a.png", stripes(30))
    write("in/b.tif", stripes(60))
    run(f"estimate in -o out --format zarr --scheduler {cluster.scheduler_address}")
    run(f"relax out -o relaxed --scheduler {cluster.scheduler_address}")
    assert (angle_of("relaxed/a.tflow"), angle_of("relaxed/b.tflow")) == (30, 60)
    with distributed.Client(cluster) as client:
        assert tasks_run(client) > 20
        threads = client.run(lambda: [one.name for one in threading.enumerate()])
    assert not [name for names in threads.values() for name in names if "textureflow" in name]


def test_a_worker_that_stops_during_the_run_changes_nothing(cluster):
    stack = np.stack([stripes(10 * frame, (96, 96)) for frame in range(12)])
    expected = tf.relax_flow(tf.estimate_flow(stack))
    stopped = []

    def stop_a_worker(fraction):
        if 0 < fraction < 1 and not stopped:
            stopped.append(cluster.workers[0].pid)
            os.kill(stopped[0], signal.SIGTERM)

    with distributed.Client(cluster):
        flow = tf.relax_flow(tf.estimate_flow(da.from_array(stack, (1, -1, -1))))
        flow.save("a.tflow.zarr", progress=stop_a_worker)
    assert stopped
    found = tf.Flow.load("a.tflow.zarr").compute()
    for name, values in expected.fields.items():
        np.testing.assert_array_equal(found.fields[name], values)
